// Local memory whose size is given at launch.
#include "common.hpp"
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/group_barrier.hpp>

template <class T> void sum_through(T *local, const T *in, T *out) {
  auto item = get_nd_item<1>();
  local[item.get_local_id(0)] = in[item.get_global_id(0)];
  sycl::group_barrier(item.get_group());
  T total = 0;
  for (size_t i = 0; i < item.get_local_range(0); ++i) total += local[i];
  if (item.get_group().leader()) out[item.get_group(0)] = total;
}

KERNEL(1) void sum(const int *in, int *out, syclex::work_group_memory<int[]> local) {
  sum_through(&local[0], in, out);
}

template <class T>
KERNEL(1) void templated_sum(const T *in, T *out, syclex::work_group_memory<T[]> local) {
  sum_through(&local[0], in, out);
}
