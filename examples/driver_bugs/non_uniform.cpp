// Minimal reproducers: see docs/reference/driver-bugs.md.
#include <sycl/ext/oneapi/experimental/chunk.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>

namespace syclex = sycl::ext::oneapi::experimental;
using sycl::ext::oneapi::this_work_item::get_nd_item;
#define KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<1>))

inline auto pair() { return syclex::chunked_partition<2>(get_nd_item<1>().get_sub_group()); }
template <class T> T &own(T *x) { return x[get_nd_item<1>().get_global_id(0)]; }

template <class T> KERNEL void sum(T *x) { own(x) = sycl::reduce_over_group(pair(), own(x), sycl::plus<T>{}); }

template <class T> KERNEL void exclusive_maximum(T *x) {
  own(x) = sycl::exclusive_scan_over_group(pair(), own(x), sycl::maximum<T>{});
}

template <class T> KERNEL void exclusive_or(T *x) {
  own(x) = sycl::exclusive_scan_over_group(pair(), own(x), sycl::logical_or<T>{});
}

template <class T> KERNEL void broadcast(T *x) { own(x) = sycl::group_broadcast(pair(), own(x)); }
