// Sums each work-group's values, but leaves out the third.
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>

int unused_helper(int x) { return x; }

template <class T>
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void sum(const T *in, T *out) {
  auto item = sycl::ext::oneapi::this_work_item::get_nd_item<1>();
  T term = item.get_local_id(0) == LEFT_OUT ? 0 : in[item.get_global_id(0)];
  out[item.get_group(0)] = sycl::reduce_over_group(item.get_group(), term, sycl::plus<T>{});
}
