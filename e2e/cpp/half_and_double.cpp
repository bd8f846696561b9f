// REQUIRES: aspect-usm_shared_allocations, aspect-fp16, aspect-fp64
// RUN: %{build} %{quick_host} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"

// 1 + 2^-40 survives only in an accumulator as wide as double.
int check_precision(sycl::queue &queue) {
  Shared<double> result(1, 0.0, queue);
  auto add = [](sycl::id<1>, auto &sum) { sum += 1 + 0x1p-40; };
  queue.parallel_for(sycl::range(1000), sycl::reduction(result.data(), sycl::plus<double>{}), add).wait();
  return differs("precision", result[0], 1000 + 1000 * 0x1p-40);
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check_sum<sycl::half>(queue, sycl::range(499));
  errors += check_sum<sycl::half>(queue, sycl::nd_range<1>(3 * 64, 64));
  errors += check_sum<double>(queue, sycl::range(100003));
  errors += check_precision(queue);
  return errors;
}
