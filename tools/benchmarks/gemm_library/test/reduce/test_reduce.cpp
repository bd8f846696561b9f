#include <gtest/gtest.h>

#include <numeric>

#include "gemm.hpp"

struct Reduce : testing::TestWithParam<int> {};

TEST_P(Reduce, whole_periods_cancel) {
  const auto values = small_integers<float>(7 << GetParam());
  EXPECT_EQ(std::reduce(values.begin(), values.end()), 0);
}
INSTANTIATE_TEST_SUITE_P(Sizes, Reduce, testing::Range(0, 20));
