// Each kernel is one call and its indexing. Any further query could hide a compiler fault, so the
// host passes every work-item its initial value and the start of its range.
#include "algorithms.hpp"
#include "layout.hpp"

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

// Each work-item reports where the joint scan says that its output ends.
template <Algorithm A, bool Init, class Group> void report_end(Group group, const int *in, int *out, long *ends, int length) {
  using sycl::access::address_space, sycl::access::decorated;
  auto first = sycl::address_space_cast<address_space::global_space, decorated::yes>(in);
  auto result = sycl::address_space_cast<address_space::global_space, decorated::no>(out);
  long &end = ends[place(get_nd_item<1>())];
  sycl::plus<int> plus;
  if constexpr (A == inclusive_scan && Init)
    end = sycl::joint_inclusive_scan(group, in, in + length, out, plus, 0) - out;
  else if constexpr (A == inclusive_scan)
    end = sycl::joint_inclusive_scan(group, first, first + length, result, plus) - result;
  else if constexpr (Init)
    end = sycl::joint_exclusive_scan(group, first, first + length, result, 0, plus) - result;
  else
    end = sycl::joint_exclusive_scan(group, in, in + length, out, plus) - out;
}

template <Algorithm A, bool Init> KERNEL(1) void work_group_end(const int *in, int *out, long *ends, int length) {
  report_end<A, Init>(get_nd_item<1>().get_group(), in, out, ends, length);
}

template <Algorithm A, bool Init>
SUB_GROUP_SIZE(size_of(-8)) KERNEL(1) void sub_group_end(const int *in, int *out, long *ends, int length) {
  report_end<A, Init>(get_nd_item<1>().get_sub_group(), in, out, ends, length);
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

// The other order of the properties. It has a test of its own, as a compiler may drop the second.
template <int Width> KERNEL(1) SUB_GROUP_SIZE(size_of(Width)) void size_last(int *out) { report_layout(out); }
