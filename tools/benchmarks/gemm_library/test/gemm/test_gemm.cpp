#include <gtest/gtest.h>

#include "gemm.hpp"

struct Gemm : testing::TestWithParam<std::tuple<int, int>> {};

TEST_P(Gemm, tiles_agree_with_the_reference) {
  const auto [size, tile] = GetParam();
  const auto a = small_integers<float>(size * size);
  EXPECT_TRUE(gemm(a, a, size, tile) == gemm(a, a, size, size));
}
INSTANTIATE_TEST_SUITE_P(Sizes, Gemm,
                         testing::Combine(testing::Range(45, 570, 25), testing::Values(8, 16, 32, 64)));
