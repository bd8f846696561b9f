// Kernels with a fault that compute-sanitizer must report.
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>

namespace syclex = sycl::ext::oneapi::experimental;

// `bytes` has 64 bytes. The kernel runs as one work-item.
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<1>))
void sycl_e2e_canary_address(unsigned char *bytes, syclex::work_group_memory<int[]>) { bytes[0] = bytes[64]; }

// The kernel runs as one work-group of 64.
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<1>))
void sycl_e2e_canary_race(unsigned char *, syclex::work_group_memory<int[]> local) {
  size_t me = sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_local_id(0);
  volatile int *word = &local[0];
  if (me % 32 == 0) *word = me + 1;
}
