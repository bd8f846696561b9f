#pragma once
// Narrow headers: <sycl/sycl.hpp> would triple the fixed cost of every compilation.
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>

namespace syclex = sycl::ext::oneapi::experimental;
using sycl::ext::oneapi::this_work_item::get_nd_item;

#define KERNEL(dims) SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<dims>))
#define SUB_GROUP_SIZE(width) SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::sub_group_size<width>))
