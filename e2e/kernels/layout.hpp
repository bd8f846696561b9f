// Asks the device how it divides a work-group into sub-groups.
#pragma once
#include "common.hpp"

inline void report_layout(int *out) {
  auto item = get_nd_item<1>();
  auto sub_group = item.get_sub_group();
  size_t i = place(item), plane = item.get_global_range(0);
  out[i] = sub_group.get_group_linear_id();
  out[i + plane] = sub_group.get_local_linear_id();
  out[i + 2 * plane] = sub_group.get_max_local_range()[0];
}

template <int Width> SUB_GROUP_SIZE(size_of(Width)) KERNEL(1) void layout(int *out) { report_layout(out); }
