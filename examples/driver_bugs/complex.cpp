// Minimal reproducers: see docs/reference/driver-bugs.md. Each runs on two work-items.
#include <complex>
#include <sycl/sycl.hpp>

using sycl::ext::oneapi::this_work_item::get_nd_item;
#define KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))

template <class T> KERNEL void dpcpp_complex_product(T *x) {
  auto item = get_nd_item<1>();
  size_t i = item.get_global_id(0);
  x[i] = sycl::reduce_over_group(item.get_group(), x[i], sycl::multiplies<T>{});
}

template <class T> KERNEL void cuda_complex_product(T *x) {
  size_t i = get_nd_item<1>().get_global_id(0);
  x[i] = x[i] * (i ? T(0, 2) : T(3, 0));
}
