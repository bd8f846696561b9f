// Spans, several reductions at once, and operators that SYCL knows no identity for.
// REQUIRES: aspect-usm_shared_allocations
// RUN: %{build} %{quick_host} -o %t.out
// RUN: %{run} %t.out
// SPLIT: ^errors \+=
#include "check.hpp"
#include <sycl/sycl_span.hpp>

int check_span(sycl::queue &queue, size_t count) {
  constexpr size_t bins = 5;
  auto values = addends<int>(queue, count);
  const int *in = values.data();
  Shared<int> result(bins, 19, queue);
  auto histogram = sycl::reduction(sycl::span<int, bins>(result.data(), bins), sycl::plus<int>{});
  queue.parallel_for(sycl::range(count), histogram, [=](sycl::id<1> i, auto &sums) { sums[i % bins] += in[i]; })
      .wait();
  std::vector<int> expected(bins, 19);
  for (size_t i = 0; i < count; ++i) expected[i % bins] += in[i];
  int wrong = 0;
  for (size_t bin = 0; bin < bins; ++bin) wrong += differs("bin", result[bin], expected[bin]);
  return wrong;
}

// The maximum is negative and comes last; the bits have one source each.
int check_several(sycl::queue &queue, int count) {
  Shared<int> result({19, -1000000, 0}, queue);
  queue
      .parallel_for(sycl::range(count), sycl::reduction(&result[0], sycl::plus<int>{}),
                    sycl::reduction(&result[1], sycl::maximum<int>{}),
                    sycl::reduction(&result[2], sycl::bit_or<int>{}),
                    [=](sycl::id<1> id, auto &sum, auto &most, auto &bits) {
                      int i = id;
                      sum += i + 1;
                      most.combine(i - count - 5);
                      bits |= (i == 0) + 4 * (i == count - 1);
                    })
      .wait();
  return differs("sum", result[0], 19 + count * (count + 1) / 2) + differs("maximum", result[1], -6) +
         differs("bits", result[2], 5);
}

struct Interval {
  int low, high;
};
struct Hull {
  Interval operator()(Interval a, Interval b) const { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
};

// All values are positive, so a zeroed Interval that slipped in as an identity would show.
template <class... Identity> int check_hull(sycl::queue &queue, int count, Identity... identity) {
  Shared<Interval> result(1, Interval{50, 50}, queue);
  auto widen = [](sycl::id<1> i, auto &hull) { hull.combine({int(i) + 10, int(i) + 10}); };
  queue.parallel_for(sycl::range(count), sycl::reduction(result.data(), identity..., Hull{}), widen).wait();
  return differs("low", result[0].low, 10) + differs("high", result[0].high, count + 9);
}

int main() {
  sycl::queue queue;
  int errors = 0;
  errors += check_span(queue, 1009);
  errors += check_several(queue, 1009);
  errors += check_hull(queue, 1009, Interval{1 << 30, -(1 << 30)});
  errors += check_hull(queue, 1009);
  return errors;
}
