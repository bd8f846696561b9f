// sycl::reduction, called as a program would call it.
#include "composites.hpp"
#include <sycl/queue.hpp>
#include <sycl/reduction.hpp>
#include <sycl/sub_group.hpp>

#include <optional>

using Strategy = sycl::detail::reduction::strategy;

struct Candidate {
  float value;
  int index;
};

struct FirstLeast {
  Candidate operator()(Candidate a, Candidate b) const {
    return a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b;
  }
};

enum Home { usm, buffer, span };
constexpr size_t span_slots = 3;

// One reduction variable. `Given` says whether SYCL is told the identity.
template <class T, class Op, Home Where, bool Given> class Variable {
public:
  using Type = T;

  Variable(sycl::queue &queue, T *out, T identity) : queue(queue), out(out), identity(identity) {
    if constexpr (Where == buffer) {
      queue.memcpy(&staged, out, sizeof(T)).wait();
      held.emplace(&staged, 1);
    }
  }

  ~Variable() {
    held.reset(); // waits, and writes back
    if constexpr (Where == buffer) queue.memcpy(out, &staged, sizeof(T)).wait();
  }

  auto reduction(sycl::handler &handler, const sycl::property_list &properties) {
    auto make = [&](auto &&...place) {
      if constexpr (Given) return sycl::reduction(place..., identity, Op{}, properties);
      else return sycl::reduction(place..., Op{}, properties);
    };
    if constexpr (Where == usm) return make(out);
    else if constexpr (Where == buffer) return make(*held, handler);
    else return make(sycl::span<T, span_slots>(out, span_slots));
  }

  template <class Reducer> static void add(Reducer &reducer, const T *in, size_t row) {
    if constexpr (Where == span)
      for (size_t slot = 0; slot < span_slots; ++slot) reducer[slot].combine(in[row * span_slots + slot]);
    else reducer.combine(in[row]);
  }

private:
  sycl::queue &queue;
  T *out, identity, staged;
  std::optional<sycl::buffer<T>> held;
};

struct Launch {
  size_t terms, global[3], local[3];
  bool to_identity, in_order;
};

template <int Dims> sycl::range<Dims> extents(const size_t *sizes) {
  sycl::range<Dims> range;
  for (int d = 0; d < Dims; ++d) range[d] = sizes[d];
  return range;
}

template <int Dims> struct Range {
  using Item = sycl::item<Dims>;
  static sycl::range<Dims> of(Launch launch) { return extents<Dims>(launch.global); }
  static size_t index(Item item) { return item.get_linear_id(); }
};

template <int Dims> struct NdRange {
  using Item = sycl::nd_item<Dims>;
  static sycl::nd_range<Dims> of(Launch launch) { return {extents<Dims>(launch.global), extents<Dims>(launch.local)}; }
  static size_t index(Item item) { return item.get_global_linear_id(); }
};

// Three ways to start the kernel.
struct Plainly {
  template <class... Rest> static void start(sycl::handler &handler, Rest... rest) { handler.parallel_for(rest...); }
};

template <Strategy S> struct By {
  template <class Space, class... Rest> static void start(sycl::handler &handler, Space space, Rest... rest) {
    sycl::detail::reduction_parallel_for<sycl::detail::auto_name, S>(handler, space, syclex::empty_properties_t{},
                                                                     rest...);
  }
};

template <unsigned Width> struct InSubGroupsOf {
  template <class Space, class... Rest> static void start(sycl::handler &handler, Space space, Rest... rest) {
    handler.parallel_for(space, syclex::properties{syclex::sub_group_size<Width>}, rest...);
  }
};

// Work-items take the terms in turn, so one may combine none, one or many.
template <class Space, class Way, class... V>
void reduce(sycl::queue &given, Launch launch, unsigned *width, const typename V::Type *...in,
            typename V::Type *...out, typename V::Type... identity) {
  sycl::queue queue = launch.in_order ? given : sycl::queue(given.get_context(), given.get_device());
  sycl::property_list properties;
  if (launch.to_identity) properties = {sycl::property::reduction::initialize_to_identity{}};
  size_t terms = launch.terms, items = launch.global[0] * launch.global[1] * launch.global[2];
  auto kernel = [=](typename Space::Item item, auto &...reducers) {
    for (size_t row = Space::index(item); row < terms; row += items) (V::add(reducers, in, row), ...);
    if constexpr (std::is_same_v<Space, NdRange<1>>)
      if (Space::index(item) == 0) *width = item.get_sub_group().get_max_local_range()[0];
  };
  auto submit = [&](V &&...variables) {
    queue
        .submit([&](sycl::handler &handler) {
          Way::start(handler, Space::of(launch), variables.reduction(handler, properties)..., kernel);
        })
        .wait_and_throw();
  };
  submit(V(queue, out, identity)...);
}
