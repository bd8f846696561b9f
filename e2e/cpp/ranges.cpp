// sycl::reduction over every kind of range, into USM and into buffers.
// REQUIRES: aspect-usm_shared_allocations
// RUN: %{build} %{quick_host} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"

int check_buffer(sycl::queue &queue, size_t count, bool replace) {
  auto values = addends<int>(queue, count);
  const int *in = values.data();
  int result = 19;
  {
    sycl::buffer<int> buffer(&result, 1);
    sycl::property_list properties;
    if (replace) properties = {sycl::property::reduction::initialize_to_identity{}};
    queue.submit([&](sycl::handler &handler) {
      handler.parallel_for(sycl::range(count), sycl::reduction(buffer, handler, sycl::plus<int>{}, properties),
                           [=](sycl::id<1> i, auto &sum) { sum += in[i]; });
    });
  }
  return differs("buffer", result, std::accumulate(values.begin(), values.end(), replace ? 0 : 19));
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check_sum<int>(queue, sycl::range(0));
  errors += check_sum<int>(queue, sycl::range(65539));
  errors += check_sum<int>(queue, sycl::range(33, 7));
  errors += check_sum<int>(queue, sycl::range(5, 3, 17));
  errors += check_sum<int>(queue, sycl::nd_range<1>(7 * 53, 7));
  errors += check_sum<int>(queue, sycl::nd_range<2>({6, 35}, {2, 5}));
  errors += check_buffer(queue, 1009, false);
  errors += check_buffer(queue, 1009, true);
  return errors;
}
