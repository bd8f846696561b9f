// Host kernels that stand for a library's. Only their time matters to the benchmark.
#include <algorithm>
#include <vector>

template <class T> std::vector<T> small_integers(int count) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(i % 7 - 3);
  return values;
}

// Multiplies two square matrices, in square tiles.
template <class T>
std::vector<T> gemm(const std::vector<T> &a, const std::vector<T> &b, int size, int tile) {
  std::vector<T> c(size * size);
  for (int top = 0; top < size; top += tile)
    for (int left = 0; left < size; left += tile)
      for (int row = top; row < std::min(top + tile, size); ++row)
        for (int column = left; column < std::min(left + tile, size); ++column)
          for (int k = 0; k < size; ++k)
            c[row * size + column] += a[row * size + k] * b[k * size + column];
  return c;
}
