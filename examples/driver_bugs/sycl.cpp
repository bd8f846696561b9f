// Minimal reproducers: see docs/reference/driver-bugs.md.
#include <sycl/atomic_ref.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/ext/oneapi/work_group_static.hpp>
#include <sycl/group_algorithm.hpp>

namespace syclex = sycl::ext::oneapi::experimental;
using sycl::ext::oneapi::this_work_item::get_nd_item;
#define KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::nd_range_kernel<1>))

template <class Op>
KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::sub_group_size<4>)) void sub_group_reduce(int *x) {
  auto item = get_nd_item<1>();
  size_t i = item.get_global_id(0);
  x[i] = sycl::reduce_over_group(item.get_sub_group(), x[i], Op{});
}

template <class Op> KERNEL void scan_of_bool(int *x) {
  auto item = get_nd_item<1>();
  size_t i = item.get_global_id(0);
  x[i] = sycl::inclusive_scan_over_group(item.get_group(), x[i] != 0, Op{});
}

template <class T> KERNEL void local_memory(T *x, syclex::work_group_memory<T[]> local) {}

// Every group must read back its own number.
KERNEL void static_local_memory(int *x) {
  static syclex::work_group_static<int> local;
  size_t group = get_nd_item<1>().get_group(0);
  volatile int *mine = &local;
  *mine = group;
  for (volatile int wait = 0; wait < 20000; wait = wait + 1) {}
  x[group] = *mine;
}

// Group 0 skips the loops, so its work-items only store the size of their sub-group.
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::sub_group_size<8>)) KERNEL void width_ignored(unsigned *x) {
  auto item = get_nd_item<1>();
  x += item.get_global_id(0);
  unsigned c = item.get_local_id(0), group = item.get_group(0);
  *x = item.get_sub_group().get_max_local_range()[0], x += item.get_global_range(0);
  for (unsigned i = 0; i < group % 24 % 4; ++i) {
    for (unsigned j = 0; j < group % 4; ++j) c = 1;
    *x = c, x += item.get_global_range(0);
  }
}

struct Number {
  long value;
};

template <class T> KERNEL void struct_by_value(T *x, Number number) { *x = number.value; }

template <class T> KERNEL void compare_and_swap(T *x) {
  T expected = 2;
  sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device> atomic(*x);
  atomic.compare_exchange_strong(expected, T(7));
}

template <int Width>
KERNEL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclex::sub_group_size<Width>)) void second_property(int *x) {
  *x = get_nd_item<1>().get_sub_group().get_max_local_range()[0];
}
