// Each of DPC++'s internal strategies, though a given device would only ever choose a few.
// REQUIRES: aspect-usm_shared_allocations
// RUN: %{build} %{quick_host} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"

using Strategy = sycl::detail::reduction::strategy;

template <Strategy S, class Range> int check_on(sycl::queue &queue, Range range) {
  auto values = addends<int>(queue, count_of(range));
  const int *in = values.data();
  Shared<int> result(1, 19, queue);
  queue.submit([&](sycl::handler &handler) {
    sycl::detail::reduction_parallel_for<sycl::detail::auto_name, S>(
        handler, range, sycl::ext::oneapi::experimental::empty_properties_t{},
        sycl::reduction(result.data(), sycl::plus<int>{}),
        [=](typename ItemOf<Range>::type item, auto &sum) { sum += in[index_of(item)]; });
  });
  queue.wait();
  return differs("sum", result[0], std::accumulate(values.begin(), values.end(), 19));
}

template <Strategy S> int check(sycl::queue &queue) {
  return check_on<S>(queue, sycl::nd_range<1>(7, 7)) + check_on<S>(queue, sycl::nd_range<1>(7 * 53, 7)) +
         check_on<S>(queue, sycl::range(33, 31));
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check<Strategy::group_reduce_and_last_wg_detection>(queue);
  errors += check<Strategy::local_atomic_and_atomic_cross_wg>(queue);
  errors += check<Strategy::range_basic>(queue);
  errors += check<Strategy::group_reduce_and_atomic_cross_wg>(queue);
  errors += check<Strategy::local_mem_tree_and_atomic_cross_wg>(queue);
  errors += check<Strategy::group_reduce_and_multiple_kernels>(queue);
  errors += check<Strategy::basic>(queue);
  errors += check<Strategy::multi>(queue);
  return errors;
}
