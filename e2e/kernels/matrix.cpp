// joint_matrix, alone and as the tiles of a Stream-K GEMM. A sub-group multiplies 16 x 16 elements.
#include "stream_k.hpp"
#include <sycl/ext/oneapi/bfloat16.hpp>
#include <sycl/ext/oneapi/matrix/matrix.hpp>

namespace mx = syclex::matrix;
constexpr int side = 16, lanes = 32;

// `Factor` is what the matrix unit multiplies, `Stored` what memory holds, and `Sum` the accumulator.
template <class F, class S = F, class A = float, int K = 16> struct Format {
  using Factor = F;
  using Stored = S;
  using Sum = A;
  static constexpr int k = K;
};
using Half = Format<sycl::half>;
using Bfloat16 = Format<sycl::ext::oneapi::bfloat16>;
using Tf32 = Format<mx::precision::tf32, float, float, 8>;
using Int8 = Format<int8_t, int8_t, int32_t>;

template <class T> auto global(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
}

template <class F> using Accumulator = mx::joint_matrix<sycl::sub_group, typename F::Sum, mx::use::accumulator, side, side>;

// Adds the product of one step of K to `sum`. The strides are in elements.
template <class F, mx::layout A, mx::layout B>
void multiply_add(sycl::sub_group group, Accumulator<F> &sum, const typename F::Stored *a, int a_stride,
                  const typename F::Stored *b, int b_stride) {
  mx::joint_matrix<sycl::sub_group, typename F::Factor, mx::use::a, side, F::k, A> left;
  mx::joint_matrix<sycl::sub_group, typename F::Factor, mx::use::b, F::k, side, B> right;
  mx::joint_matrix_load(group, left, global(a), a_stride);
  mx::joint_matrix_load(group, right, global(b), b_stride);
  if constexpr (std::is_same_v<F, Tf32>) {
    auto round = [](float &x) { x = mx::round_to_tf32(x); };
    mx::joint_matrix_apply(group, left, round);
    mx::joint_matrix_apply(group, right, round);
  }
  mx::joint_matrix_mad(group, sum, left, right, sum);
}

// d = 2 * (a * b + c), with one sub-group for each tile. All four matrices have the layout L.
template <class F, mx::layout L, class In, class Out>
SUB_GROUP_SIZE(lanes) KERNEL(1) void product(const In *a, const In *b, const Out *c, Out *d, int m, int n, int depth) {
  auto item = get_nd_item<1>();
  auto group = item.get_sub_group();
  constexpr bool by_rows = L == mx::layout::row_major;
  auto at = [](int row, int column, int rows, int columns) { return by_rows ? row * columns + column : column * rows + row; };
  int row = item.get_group(0) / (n / side) * side, column = item.get_group(0) % (n / side) * side;

  Accumulator<F> sum;
  mx::joint_matrix_load(group, sum, global(c + at(row, column, m, n)), by_rows ? n : m, L);
  for (int k = 0; k < depth; k += F::k)
    multiply_add<F, L, L>(group, sum, a + at(row, k, m, depth), by_rows ? depth : m, b + at(k, column, depth, n),
                          by_rows ? n : depth);
  mx::joint_matrix_apply(group, sum, [](Out &x) { x *= 2; });
  mx::joint_matrix_store(group, sum, global(d + at(row, column, m, n)), by_rows ? n : m, L);
}

// Four sub-groups share a tile of 32 x 32.
template <class F> struct MatrixTile {
  using In = typename F::Stored;
  using Out = typename F::Sum;
  static constexpr int m = 2 * side, n = 2 * side, k = F::k, bytes = m * n * sizeof(Out);
  static constexpr auto by_rows = mx::layout::row_major;
  sycl::sub_group group = get_nd_item<1>().get_sub_group();
  int quarter = group.get_group_linear_id(), row = quarter / 2 * side, column = quarter % 2 * side;
  Accumulator<F> sum;

  Out *own_part(char *partial) { return reinterpret_cast<Out *>(partial) + quarter * side * side; }

  void multiply(const In *a, const In *b, int width, int depth, int k_begin, int k_end) {
    mx::joint_matrix_fill(group, sum, Out(0));
    for (int at = k_begin; at < k_end; at += k)
      multiply_add<F, by_rows, by_rows>(group, sum, a + row * depth + at, depth, b + at * width + column, width);
  }
  void save(char *partial) { mx::joint_matrix_store(group, sum, global(own_part(partial)), side, by_rows); }
  void add(char *partial) {
    Accumulator<F> other;
    mx::joint_matrix_load(group, other, global(own_part(partial)), side, by_rows);
    mx::joint_matrix_apply(group, sum, other, [](Out &mine, Out &theirs) { mine += theirs; });
  }
  void store(Out *c, int width) { mx::joint_matrix_store(group, sum, global(c + row * width + column), width, by_rows); }

  // A work-item cannot tell which elements of a joint_matrix it holds, so they pass through memory.
  void add_atomically_to(Out *c, int width, char *scratch) {
    save(scratch);
    sycl::group_barrier(group);
    for (int at = group.get_local_linear_id(); at < side * side; at += lanes)
      device_atomic<Out>(c[(row + at / side) * width + column + at % side]).fetch_add(own_part(scratch)[at]);
    sycl::group_barrier(group);
  }
};

template <Strategy S, class F, class In, class Out>
SUB_GROUP_SIZE(lanes) KERNEL(1) void stream_k(const In *a, const In *b, Out *c, int m, int n, int depth, unsigned *words,
                                              int flag_words, Control *control, unsigned long spin_limit) {
  multiply_in_streams<S, MatrixTile<F>>(a, b, c, m, n, depth, words, flag_words, control, spin_limit);
}
