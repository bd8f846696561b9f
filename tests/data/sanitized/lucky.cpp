// Each kernel copies its input rightly, but all except the first only by luck.
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_barrier.hpp>

namespace syclex = sycl::ext::oneapi::experimental;
using Shared = syclex::work_group_memory<int[]>;
#define KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<1>))
inline sycl::nd_item<1> item() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>(); }

KERNEL void sound(const int *in, int *out, Shared shared) {
  size_t i = item().get_local_id(0);
  shared[i ^ 1] = in[i ^ 1];
  sycl::group_barrier(item().get_group());
  out[i] = shared[i];
}

KERNEL void read_past_the_end(const int *in, int *out, Shared) {
  size_t i = item().get_local_id(0);
  out[i] = in[i];
  [[maybe_unused]] int next = static_cast<const volatile int *>(in)[i + 1];
}

// Neighbours swap through local memory with no barrier, and then ignore what they got.
KERNEL void race(const int *in, int *out, Shared shared) {
  size_t i = item().get_local_id(0);
  volatile int *words = &shared[0];
  words[i ^ 1] = in[i];
  [[maybe_unused]] int theirs = words[i];
  out[i] = in[i];
}

KERNEL void two_writers(const int *in, int *out, Shared shared) {
  size_t i = item().get_local_id(0);
  shared[0] = i;
  sycl::group_barrier(item().get_group());
  out[i] = shared[0] < 8 ? in[i] : 0;
}
