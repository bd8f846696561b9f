"""GoogleTest programs, beside CTest."""

import os
from pathlib import Path

from benchmarks.measure import ROOT, Options, ratios, show, timed

_SOURCE = """
#include <gtest/gtest.h>
#include <sycl/sycl.hpp>

struct Copy : testing::TestWithParam<int> {
  static void SetUpTestSuite() { queue = new sycl::queue(sycl::property::queue::in_order()); }
  static inline sycl::queue *queue;
};

TEST_P(Copy, comes_back) {
  int sent = GetParam(), received = -1, *device = sycl::malloc_device<int>(1, *queue);
  queue->copy(&sent, device, 1);
  queue->copy(device, &received, 1).wait();
  sycl::free(device, *queue);
  EXPECT_EQ(received, sent);
}
INSTANTIATE_TEST_SUITE_P(All, Copy, testing::Range(0, 2000));
"""
_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(bench CXX)
enable_testing()
find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
add_executable(copies copies.cpp)
target_link_libraries(copies GTest::gtest_main)
gtest_discover_tests(copies DISCOVERY_TIMEOUT 60)
"""


def googletest(options: Options) -> None:
    """2,000 cases that need a SYCL queue; needs the toolchains that .ci/run installs."""
    dpcpp, cpp = ((ROOT / ".toolchains" / name).resolve() for name in ("dpcpp", "cpp"))
    os.environ["LD_LIBRARY_PATH"] = f"{cpp}/lib:{dpcpp}/lib"
    Path("copies.cpp").write_text(_SOURCE)
    Path("CMakeLists.txt").write_text(_PROJECT)
    compiler = f"-DCMAKE_CXX_COMPILER={dpcpp}/bin/icpx", "-DCMAKE_CXX_FLAGS=-fsycl -O0"
    timed(cpp / "bin/cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={cpp}", *compiler)
    timed(cpp / "bin/cmake", "--build", "build")
    theirs = [timed(cpp / "bin/ctest", "-j2", "--test-dir", "build")]  # minutes, so only once
    show("ctest -j2", [theirs[0].wall], "s")
    show("  its CPU time", [theirs[0].cpu], "s")
    for what in ("--gtest=build/copies", "build"):
        ours = [timed("sycl-e2e", "run", "-q", "-j2", what) for _ in range(options.repeats)]
        walls = [cost.wall for cost in ours]
        show(f"sycl-e2e run -j2 {what}", walls, "s")
        show("  its CPU time", [cost.cpu for cost in ours], "s")
        show("  ctest / sycl-e2e", ratios([theirs[0].wall] * len(ours), walls), at_least=10)
    show("load average of the last 5 minutes", [os.getloadavg()[1]])
