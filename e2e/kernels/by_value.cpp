// A struct as a kernel's parameter.
#include "common.hpp"

struct Slice {
  long first;
  int count;
  short step; // and two bytes of padding
};

KERNEL(1) void sum(const int *in, Slice slice, int *out) {
  auto group = get_nd_item<1>().get_group();
  int total = 0;
  for (int i = group.get_local_id(0); i < slice.count; i += group.get_local_range(0))
    total += in[slice.first + i * slice.step];
  total = sycl::reduce_over_group(group, total, sycl::plus<int>{});
  if (group.leader()) *out = total;
}
