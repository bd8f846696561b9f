// Four ways to reduce a whole range. Each first folds a strided share in every work-item.
#include "atomic.hpp"
#include "common.hpp"
#include <sycl/ext/oneapi/work_group_static.hpp>

// A 3-D view of padded memory; a range of fewer dimensions uses the last ones. Kernels take it by
// pointer, so that a compiler which cannot pass a struct (see by_value.cpp) still runs them.
struct View {
  long extent[3];
  long stride[3];
};

template <class Op, class T> T identity() { return sycl::known_identity_v<Op, T>; }

template <int Dims, class Visit> void for_share(sycl::nd_item<Dims> item, View view, Visit visit) {
  long first[3] = {0, 0, 0}, step[3] = {1, 1, 1};
  for (int d = 0; d < Dims; ++d) {
    first[3 - Dims + d] = item.get_global_id(d);
    step[3 - Dims + d] = item.get_global_range(d);
  }
  for (long z = first[0]; z < (Dims < 3 ? 1 : view.extent[0]); z += step[0])
    for (long y = first[1]; y < (Dims < 2 ? 1 : view.extent[1]); y += step[1])
      for (long x = first[2]; x < view.extent[2]; x += step[2])
        visit(z * view.stride[0] + y * view.stride[1] + x);
}

template <class Op, class T, int Dims> T fold_share(sycl::nd_item<Dims> item, const T *in, View view) {
  T total = identity<Op, T>();
  for_share(item, view, [&](long i) { total = Op{}(total, in[i]); });
  return total;
}

template <class Op, class T> void store(T *out, T total, bool keep) {
  *out = keep ? T(Op{}(*out, total)) : total;
}

template <class Op, class T> void combine_atomically(T &target, T value) {
  device_atomic<T> atomic(target);
  if constexpr (std::is_same_v<Op, sycl::plus<T>>)
    atomic.fetch_add(value);
  else if constexpr (std::is_same_v<Op, sycl::minimum<T>>)
    atomic.fetch_min(value);
  else if constexpr (std::is_same_v<Op, sycl::maximum<T>>)
    atomic.fetch_max(value);
  else if constexpr (std::is_same_v<Op, sycl::bit_and<T>>)
    atomic.fetch_and(value);
  else if constexpr (std::is_same_v<Op, sycl::bit_or<T>>)
    atomic.fetch_or(value);
  else if constexpr (std::is_same_v<Op, sycl::bit_xor<T>>)
    atomic.fetch_xor(value);
  else
    for (T seen = atomic.load(); !atomic.compare_exchange_weak(seen, Op{}(seen, value));) {}
}

template <class Op, class T> KERNEL(1) void reset(T *out) { *out = identity<Op, T>(); }

template <class Op, class T, int Dims> KERNEL(Dims) void atomic(const T *in, const View *view, T *out) {
  auto item = get_nd_item<Dims>();
  T total = sycl::reduce_over_group(item.get_group(), fold_share<Op>(item, in, *view), Op{});
  if (item.get_group().leader()) combine_atomically<Op>(*out, total);
}

// Right for any group size up to 256. Only the leader's result is meaningful.
template <class Op, class T, int Dims> T fold_tree(sycl::group<Dims> group, T value) {
  static syclex::work_group_static<T[256]> local;
  size_t me = group.get_local_linear_id();
  local[me] = value;
  for (size_t live = group.get_local_linear_range(); live > 1;) {
    size_t upper = (live + 1) / 2;
    sycl::group_barrier(group);
    if (me + upper < live) local[me] = Op{}(local[me], local[me + upper]);
    live = upper;
  }
  return local[me];
}

// The kernels `tree` and `pass` leave one value for each group; the host launches them again.
template <class Op, class T, int Dims>
KERNEL(Dims) void tree(const T *in, const View *view, T *out, bool keep) {
  auto item = get_nd_item<Dims>();
  T total = fold_tree<Op>(item.get_group(), fold_share<Op>(item, in, *view));
  if (item.get_group().leader()) store<Op>(out + item.get_group_linear_id(), total, keep);
}

template <class Op, class T, int Dims> KERNEL(Dims) void pass(const T *in, const View *view, T *out, bool keep) {
  auto item = get_nd_item<Dims>();
  T partial = sycl::reduce_over_group(item.get_group(), fold_share<Op>(item, in, *view), Op{});
  if (item.get_group().leader()) store<Op>(out + item.get_group_linear_id(), partial, keep);
}

// No group waits: whichever arrives last finds all the partial results published.
template <class Op, class T, int Dims>
KERNEL(Dims) void last_group(const T *in, const View *view, T *out, bool keep, T *partials, unsigned *arrived) {
  auto item = get_nd_item<Dims>();
  auto group = item.get_group();
  unsigned groups = group.get_group_linear_range(), before = 0;
  T total = sycl::reduce_over_group(group, fold_share<Op>(item, in, *view), Op{});
  if (group.leader()) {
    partials[group.get_group_linear_id()] = total;
    before = device_atomic<unsigned>(*arrived).fetch_add(1);
  }
  if (!group.leader() || before != groups - 1) return;
  total = identity<Op, T>();
  for (unsigned other = 0; other < groups; ++other) total = Op{}(total, partials[other]);
  store<Op>(out, total, keep);
  *arrived = 0;
}

template <class T> KERNEL(1) void several(const T *in, const View *view, T *out, unsigned *positive) {
  auto item = get_nd_item<1>();
  auto group = item.get_group();
  unsigned count = 0;
  for_share(item, *view, [&](long i) { count += in[i] > 0; });
  T sum = sycl::reduce_over_group(group, fold_share<sycl::plus<T>>(item, in, *view), sycl::plus<T>{});
  T least = sycl::reduce_over_group(group, fold_share<sycl::minimum<T>>(item, in, *view), sycl::minimum<T>{});
  T most = sycl::reduce_over_group(group, fold_share<sycl::maximum<T>>(item, in, *view), sycl::maximum<T>{});
  count = sycl::reduce_over_group(group, count, sycl::plus<unsigned>{});
  if (!group.leader()) return;
  combine_atomically<sycl::plus<T>>(out[0], sum);
  combine_atomically<sycl::minimum<T>>(out[1], least);
  combine_atomically<sycl::maximum<T>>(out[2], most);
  combine_atomically<sycl::plus<unsigned>>(*positive, count);
}

template <class T> struct Candidate {
  T value;
  int index; // -1 for none
};

// Commutative because ties go to the lower index.
struct Lesser {
  template <class T> Candidate<T> operator()(Candidate<T> a, Candidate<T> b) const {
    if (a.index < 0 || b.index < 0) return a.index < 0 ? b : a;
    return b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};

template <class T>
KERNEL(1) void argmin(const Candidate<T> *in, const View *view, Candidate<T> *out) {
  auto item = get_nd_item<1>();
  Candidate<T> best{T(0), -1};
  for_share(item, *view, [&](long i) { best = Lesser{}(best, in[i]); });
  best = fold_tree<Lesser>(item.get_group(), best);
  if (item.get_group().leader()) out[item.get_group_linear_id()] = best;
}

// The values are made from the index, so no memory is needed and a narrow index shows.
template <class T> KERNEL(1) void sum_of_indices(const View *view, T *out) {
  auto item = get_nd_item<1>();
  T total = 0;
  for_share(item, *view, [&](long i) { total += T(i); });
  total = sycl::reduce_over_group(item.get_group(), total, sycl::plus<T>{});
  if (item.get_group().leader()) combine_atomically<sycl::plus<T>>(*out, total);
}
