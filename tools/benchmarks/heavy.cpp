// RUN: %{build} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"

// Each combination is a new kernel, and instantiates all of the reduction machinery again.
template <class T, int Step, class Range> int check_one(sycl::queue &queue, Range range) {
  Shared<T> sum(1, T(0), queue);
  auto add = [](typename ItemOf<Range>::type, auto &total) { total += T(Step); };
  queue.parallel_for(range, sycl::reduction(sum.data(), sycl::plus<T>{}), add).wait();
  return differs("sum", sum[0], T(Step * count_of(range)));
}

template <class T, int... Step> int check_steps(sycl::queue &queue) {
  auto on = [&](auto range) { return (check_one<T, Step>(queue, range) + ...); };
  return on(sycl::range(23)) + on(sycl::range(5, 4)) + on(sycl::range(3, 2, 4)) +
         on(sycl::nd_range<1>(21, 7)) + on(sycl::nd_range<2>({4, 6}, {2, 3})) +
         on(sycl::nd_range<3>({2, 2, 6}, {1, 2, 3}));
}

template <class T> int check(sycl::queue &queue) {
  return check_steps<T, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10>(queue);
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check<int>(queue);
  errors += check<unsigned>(queue);
  errors += check<long>(queue);
  errors += check<unsigned long>(queue);
  errors += check<float>(queue);
  return errors;
}
