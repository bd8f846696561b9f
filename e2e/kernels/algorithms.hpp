// One spelling for the calls of reduce and of both scans.
#pragma once
#include "common.hpp"

enum Algorithm { reduce, inclusive_scan, exclusive_scan };

template <Algorithm A, class Op, class T, class Group, class In, class... Init>
T over_group(Group group, In x, Init... init) {
  if constexpr (A == reduce)
    return sycl::reduce_over_group(group, x, init..., Op{});
  else if constexpr (A == inclusive_scan)
    return sycl::inclusive_scan_over_group(group, x, Op{}, init...);
  else
    return sycl::exclusive_scan_over_group(group, x, init..., Op{});
}

template <Algorithm A, class Op, class T, class Group, class In, class... Init>
void joint(Group group, const In *first, const In *last, T *result, Init... init) {
  if constexpr (A == reduce)
    *result = sycl::joint_reduce(group, first, last, init..., Op{});
  else if constexpr (A == inclusive_scan)
    sycl::joint_inclusive_scan(group, first, last, result, Op{}, init...);
  else
    sycl::joint_exclusive_scan(group, first, last, result, init..., Op{});
}

template <Algorithm A, class Op, bool Init, class Group, class In, class T>
void call_over_group(Group group, size_t i, const In *in, const T *init, T *out) {
  if constexpr (Init)
    out[i] = over_group<A, Op, T>(group, in[i], init[i]);
  else
    out[i] = over_group<A, Op, T>(group, in[i]);
}

template <Algorithm A, class Op, bool Init, class Group, class In, class T>
void call_joint(Group group, size_t i, const In *in, const T *init, T *out, int start, int length) {
  T *result = out + (A == reduce ? i : start);
  if constexpr (Init)
    joint<A, Op>(group, in + start, in + start + length, result, init[i]);
  else
    joint<A, Op>(group, in + start, in + start + length, result);
}
