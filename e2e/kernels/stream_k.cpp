// Stream-K GEMM in scalar arithmetic. Each work-item has one element of a tile.
#include "stream_k.hpp"
#include <sycl/ext/oneapi/bfloat16.hpp>

template <class T> using Sum = std::conditional_t<sizeof(T) == 8, double, float>;

template <class T> void add_atomically(T *target, Sum<T> value) {
  if constexpr (sizeof(T) > 2) {
    device_atomic<T>(*target).fetch_add(value);
  } else { // there are no 16-bit atomics, so swap the word that holds the element
    size_t address = reinterpret_cast<size_t>(target);
    int shift = (address & 2) * 8;
    device_atomic<unsigned> word(*reinterpret_cast<unsigned *>(target - (address & 2) / 2));
    for (unsigned seen = word.load();;) {
      T sum = T(float(sycl::bit_cast<T>((unsigned short)(seen >> shift))) + value);
      unsigned bits = unsigned(sycl::bit_cast<unsigned short>(sum)) << shift;
      if (word.compare_exchange_weak(seen, (seen & ~(0xffffu << shift)) | bits)) break;
    }
  }
}

template <class T> struct ScalarTile {
  static constexpr int m = 4, n = 8, k = 4, bytes = m * n * sizeof(Sum<T>);
  int me = get_nd_item<1>().get_local_id(0), row = me / n, column = me % n;
  Sum<T> sum = 0;

  void multiply(const T *a, const T *b, int width, int depth, int k_begin, int k_end) {
    for (int at = k_begin; at < k_end; ++at) sum += Sum<T>(a[row * depth + at]) * Sum<T>(b[at * width + column]);
  }
  void save(char *partial) { reinterpret_cast<Sum<T> *>(partial)[me] = sum; }
  void add(char *partial) { sum += reinterpret_cast<Sum<T> *>(partial)[me]; }
  void store(T *c, int width) { c[row * width + column] = T(sum); }
  void add_atomically_to(T *c, int width, char *) { add_atomically(c + row * width + column, sum); }
};

template <Strategy S, class T>
KERNEL(1) void stream_k(const T *a, const T *b, T *c, int m, int n, int depth, unsigned *words, int flag_words,
                        Control *control, unsigned long spin_limit) {
  multiply_in_streams<S, ScalarTile<T>>(a, b, c, m, n, depth, words, flag_words, control, spin_limit);
}
