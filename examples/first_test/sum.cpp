#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>

template <class T>
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void group_sum(const T *in, T *out) {
  auto item = sycl::ext::oneapi::this_work_item::get_nd_item<1>();
  T sum = sycl::reduce_over_group(item.get_group(), in[item.get_global_id(0)], sycl::plus<T>{});
  if (item.get_group().leader()) out[item.get_group(0)] = sum;
}
