#pragma once
// Narrow headers: <sycl/sycl.hpp> would triple the fixed cost of every compilation.
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>

namespace syclex = sycl::ext::oneapi::experimental;
using sycl::ext::oneapi::this_work_item::get_nd_item;

#define KERNEL(dims) SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<dims>))
#define SUB_GROUP_SIZE(width) SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::sub_group_size<width>))

// A Width of -N stands for the device's narrowest sub-group size from N up, or else its widest.
constexpr int size_of(int width) {
  int found = width;
  for (int size : {SYCL_E2E_SUB_GROUP_SIZES}) found = found < -width ? size : found;
  return found;
}

// Each group's items are adjacent in memory, whatever the dimensions.
template <int Dims> size_t place(sycl::nd_item<Dims> item) {
  if constexpr (Dims == 1)
    return item.get_global_id(0);
  else
    return item.get_group_linear_id() * item.get_local_range().size() + item.get_local_linear_id();
}
