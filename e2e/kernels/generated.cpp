// Generated kernels are appended to this.
#include "common.hpp"
#include <sycl/atomic_ref.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/group_barrier.hpp>

using local_atomic = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                                      sycl::access::address_space::local_space>;
using global_atomic = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                       sycl::access::address_space::global_space>;

KERNEL(1) void place_by_sub_group(unsigned *out) {
  auto item = get_nd_item<1>();
  auto sub_group = item.get_sub_group();
  out[item.get_local_id(0)] =
      sub_group.get_group_linear_id() * sub_group.get_max_local_range()[0] + sub_group.get_local_linear_id();
}
