// The interface of a reducer, and reductions in kernels that have names.
#include "composites.hpp"
#include <sycl/queue.hpp>
#include <sycl/reduction.hpp>

// Each way to use a reducer takes two terms.
struct Combine {
  template <class R, class T> static void add(R &reducer, T a, T b) { reducer.combine(a).combine(b); }
};

#define SHORTHAND(Name, op)                                                              \
  struct Name {                                                                          \
    template <class R, class T> static void add(R &reducer, T a, T b) { (reducer op a) op b; } \
  };
SHORTHAND(PlusAssign, +=)
SHORTHAND(TimesAssign, *=)
SHORTHAND(AndAssign, &=)
SHORTHAND(OrAssign, |=)
SHORTHAND(XorAssign, ^=)

struct PreIncrement {
  template <class R, class T> static void add(R &reducer, T a, T b) {
    for (T count = 0; count < a + b; ++count) ++reducer;
  }
};

struct PostIncrement {
  template <class R, class T> static void add(R &reducer, T a, T b) {
    for (T count = 0; count < a + b; ++count) reducer++;
  }
};

// A work-item combines its own terms first, from the identity that the reducer tells.
struct FromIdentity {
  template <class R, class T> static void add(R &reducer, T a, T b) {
    static_assert(R::dimensions == 0 && std::is_same_v<typename R::value_type, T>);
    typename R::binary_operation op;
    reducer.combine(op(op(reducer.identity(), a), b));
  }
};

template <class...> struct Name;

template <class Use, class Op, class T> void use(sycl::queue &queue, const T *in, size_t items, T *out) {
  queue.parallel_for<Name<Use, Op, T>>(sycl::nd_range<1>(items, 7), sycl::reduction(out, Op{}),
                                       [=](sycl::nd_item<1> item, auto &reducer) {
                                         size_t i = item.get_global_id(0);
                                         Use::add(reducer, in[i], in[items + i]);
                                       });
}

// Work-items choose their slot at run time.
constexpr size_t slots = 5;

template <class T> void histogram(sycl::queue &queue, const T *in, size_t items, T *out) {
  auto counts = sycl::reduction(sycl::span<T, slots>(out, slots), sycl::plus<>{});
  queue.parallel_for<Name<T>>(sycl::range(items), counts, [=](sycl::id<1> i, auto &reducer) {
    static_assert(std::remove_reference_t<decltype(reducer)>::dimensions == 1);
    reducer[in[i] % slots] += 1 + reducer.identity();
  });
}

template <class T> void two_buffers(sycl::queue &queue, const T *in, size_t items, T *out) {
  T results[2];
  queue.copy(out, results, 2).wait();
  {
    sycl::buffer<T> sum(results, 1), most(results + 1, 1);
    queue.submit([&](sycl::handler &handler) {
      handler.parallel_for<Name<T, T>>(sycl::nd_range<1>(items, 7), sycl::reduction(sum, handler, sycl::plus<T>{}),
                                       sycl::reduction(most, handler, sycl::maximum<T>{}),
                                       [=](sycl::nd_item<1> item, auto &sum, auto &most) {
                                         sum += in[item.get_global_id(0)];
                                         most.combine(in[item.get_global_id(0)]);
                                       });
    });
  }
  queue.copy(results, out, 2).wait();
}
