// Reductions of types other than the fundamental ones. For vec and complex, the kernels are those
// of the scalar tests.
#include "composites.hpp"
#include "group.cpp"
#include <sycl/ext/oneapi/experimental/user_defined_reductions.hpp>
#include <sycl/ext/oneapi/experimental/work_group_memory.hpp>

using Scratch = syclex::work_group_memory<unsigned char[]>;

template <class T, int Dims> auto with_scratchpad(sycl::group<Dims> group, Scratch &scratch) {
  sycl::span<std::byte> bytes(reinterpret_cast<std::byte *>(&scratch[0]), group.get_local_range().size() * sizeof(T));
  return syclex::group_with_scratchpad(group, bytes);
}

template <class Op, bool Init, int Dims, class T>
KERNEL(Dims) void user_defined(const T *in, const T *init, T *out, int, Scratch scratch) {
  auto item = get_nd_item<Dims>();
  auto helper = with_scratchpad<T>(item.get_group(), scratch);
  size_t i = place(item), group = item.get_group_linear_id();
  if constexpr (Init) out[i] = syclex::reduce_over_group(helper, in[i], init[group], Op{});
  else out[i] = syclex::reduce_over_group(helper, in[i], Op{});
}

template <class Op, bool Init, int Dims, class T>
KERNEL(Dims) void joint_user_defined(const T *in, const T *init, T *out, int length, Scratch scratch) {
  auto item = get_nd_item<Dims>();
  auto helper = with_scratchpad<T>(item.get_group(), scratch);
  size_t i = place(item), group = item.get_group_linear_id();
  const T *first = in + group * length;
  if constexpr (Init) out[i] = syclex::joint_reduce(helper, first, first + length, init[group], Op{});
  else out[i] = syclex::joint_reduce(helper, first, first + length, Op{});
}
