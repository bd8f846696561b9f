// SYCL's function objects and their identities, outside any reduction.
#include "common.hpp"

template <class T, class... Op> KERNEL(1) void identities(T *out) {
  static_assert((sycl::has_known_identity_v<Op, T> && ...));
  ((*out++ = sycl::known_identity_v<Op, T>), ...);
}

template <class Op, class T> KERNEL(1) void apply(const T *left, const T *right, T *out) {
  size_t i = place(get_nd_item<1>());
  out[i] = Op{}(left[i], right[i]);
}
