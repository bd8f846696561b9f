// What the C++ tests share. Inputs are exactly summable, so results are compared with ==.
#pragma once
#include <sycl/detail/core.hpp>
#include <sycl/reduction.hpp>
#include <sycl/usm.hpp>
#include <sycl/usm/usm_allocator.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

template <class T> using Shared = std::vector<T, sycl::usm_allocator<T, sycl::usm::alloc::shared>>;

// Never zero, so that every element counts; up to 500 of them sum exactly even in half.
template <class T> Shared<T> addends(sycl::queue &queue, size_t count) {
  Shared<T> values(count, queue);
  for (size_t i = 0; i < count; ++i) values[i] = T(1 + int((i * 2654435761u >> 7) % 4));
  return values;
}

// The number of errors, for main to add up. Not assert: NDEBUG would void it.
template <class T> int differs(const char *what, T got, T expected) {
  if (got == expected) return 0;
  std::printf("%s: got %.17g, expected %.17g\n", what, double(got), double(expected));
  return 1;
}

template <int Dims> size_t count_of(sycl::range<Dims> range) { return range.size(); }
template <int Dims> size_t count_of(sycl::nd_range<Dims> range) { return range.get_global_range().size(); }
template <int Dims> size_t index_of(sycl::item<Dims> item) { return item.get_linear_id(); }
template <int Dims> size_t index_of(sycl::nd_item<Dims> item) { return item.get_global_linear_id(); }

template <class Range> struct ItemOf;
template <int Dims> struct ItemOf<sycl::range<Dims>> { using type = sycl::item<Dims>; };
template <int Dims> struct ItemOf<sycl::nd_range<Dims>> { using type = sycl::nd_item<Dims>; };

// Sums into USM twice: keeping the initial value, then replacing it.
template <class T, class Range> int check_sum(sycl::queue &queue, Range range) {
  auto values = addends<T>(queue, count_of(range));
  const T *in = values.data();
  T total = std::accumulate(values.begin(), values.end(), T(0));
  Shared<T> kept(1, T(19), queue), replaced(1, T(19), queue);
  auto add = [=](typename ItemOf<Range>::type item, auto &sum) { sum += in[index_of(item)]; };
  sycl::property::reduction::initialize_to_identity replace;
  queue.parallel_for(range, sycl::reduction(kept.data(), sycl::plus<T>{}), add).wait();
  queue.parallel_for(range, sycl::reduction(replaced.data(), sycl::plus<T>{}, replace), add).wait();
  return differs("kept", kept[0], T(total + T(19))) + differs("replaced", replaced[0], total);
}
