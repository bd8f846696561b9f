// RUN: %{build} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"

template <class... T, class Range> int check_each(sycl::queue &queue, Range range) {
  return (check_sum<T>(queue, range) + ...);
}

template <class A, class B> int check_ranges(sycl::queue &queue) {
  return check_each<A, B>(queue, sycl::range(23)) + check_each<A, B>(queue, sycl::range(5, 4)) +
         check_each<A, B>(queue, sycl::range(3, 2, 4)) + check_each<A, B>(queue, sycl::nd_range<1>(21, 7)) +
         check_each<A, B>(queue, sycl::nd_range<2>({4, 6}, {2, 3})) +
         check_each<A, B>(queue, sycl::nd_range<3>({2, 2, 6}, {1, 2, 3}));
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check_ranges<int, signed char>(queue);
  errors += check_ranges<unsigned, unsigned char>(queue);
  errors += check_ranges<long, short>(queue);
  errors += check_ranges<unsigned long, unsigned short>(queue);
  errors += check_ranges<float, sycl::half>(queue);
  return errors;
}
