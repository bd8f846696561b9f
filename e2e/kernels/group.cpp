// Each kernel is one call and its indexing. Any further query could hide a compiler fault, so the
// host passes every work-item its initial value and the start of its range.
#include "common.hpp"

enum Algorithm { reduce, inclusive_scan, exclusive_scan };

// A Width of -N stands for the device's narrowest sub-group size from N up, or else its widest.
constexpr int size_of(int width) {
  int found = width;
  for (int size : {SYCL_E2E_SUB_GROUP_SIZES}) found = found < -width ? size : found;
  return found;
}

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

// Each group's items are adjacent in memory, whatever the dimensions.
template <int Dims> size_t place(sycl::nd_item<Dims> item) {
  if constexpr (Dims == 1)
    return item.get_global_id(0);
  else
    return item.get_group_linear_id() * item.get_local_range().size() + item.get_local_linear_id();
}

template <Algorithm A, class Op, bool Init, int Dims, class T, class In = T>
KERNEL(Dims) void work_group(const In *in, const T *init, T *out) {
  auto item = get_nd_item<Dims>();
  call_over_group<A, Op, Init>(item.get_group(), place(item), in, init, out);
}

template <Algorithm A, class Op, bool Init, int Width, class T>
SUB_GROUP_SIZE(size_of(Width)) KERNEL(1) void sub_group(const T *in, const T *init, T *out) {
  auto item = get_nd_item<1>();
  call_over_group<A, Op, Init>(item.get_sub_group(), place(item), in, init, out);
}

template <Algorithm A, class Op, bool Init, int Dims, class T, class In = T>
KERNEL(Dims) void joint_work_group(const In *in, const T *init, T *out, const int *starts, int length) {
  auto item = get_nd_item<Dims>();
  size_t i = place(item);
  call_joint<A, Op, Init>(item.get_group(), i, in, init, out, starts[i], length);
}

template <Algorithm A, class Op, bool Init, int Width, class T>
SUB_GROUP_SIZE(size_of(Width)) KERNEL(1) void joint_sub_group(const T *in, const T *init, T *out,
                                                     const int *starts, int length) {
  auto item = get_nd_item<1>();
  size_t i = place(item);
  call_joint<A, Op, Init>(item.get_sub_group(), i, in, init, out, starts[i], length);
}

// Collectives that follow one another share the driver's scratch memory and barriers.
template <class Op, class T> KERNEL(1) void back_to_back(const T *in, T *out, int plane, int) {
  auto item = get_nd_item<1>();
  size_t i = place(item);
  T first = over_group<reduce, Op, T>(item.get_group(), in[i]);
  T second = over_group<inclusive_scan, Op, T>(item.get_group(), in[i + plane]);
  T third = over_group<exclusive_scan, Op, T>(item.get_group(), in[i + 2 * plane]);
  out[i] = first, out[i + plane] = second, out[i + 2 * plane] = third;
}

template <class Op, class T> KERNEL(1) void in_a_loop(const T *in, T *out, int plane, int planes) {
  auto item = get_nd_item<1>();
  for (size_t i = place(item); i < size_t(plane) * planes; i += plane)
    out[i] = over_group<reduce, Op, T>(item.get_group(), in[i]);
}

void report_layout(int *out) {
  auto item = get_nd_item<1>();
  auto sub_group = item.get_sub_group();
  size_t i = place(item), plane = item.get_global_range(0);
  out[i] = sub_group.get_group_linear_id();
  out[i + plane] = sub_group.get_local_linear_id();
  out[i + 2 * plane] = sub_group.get_max_local_range()[0];
}

template <int Width> SUB_GROUP_SIZE(size_of(Width)) KERNEL(1) void layout(int *out) { report_layout(out); }

// The other order of the properties. It has a test of its own, as a compiler may drop the second.
template <int Width> KERNEL(1) SUB_GROUP_SIZE(size_of(Width)) void size_last(int *out) { report_layout(out); }
