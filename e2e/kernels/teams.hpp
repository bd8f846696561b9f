// The kinds of group that a kernel may work in. Each kind calls `body` with the caller's group.
//
// `side` is the work-item's own predicate. A ballot divides a sub-group by it. The kinds that arise
// from control flow are entered only by the work-items whose side is true.
#pragma once
#include "layout.hpp"

#if __has_include(<sycl/ext/oneapi/experimental/fragment.hpp>)
#include <sycl/ext/oneapi/experimental/chunk.hpp>
#include <sycl/ext/oneapi/experimental/fragment.hpp>
#include <sycl/ext/oneapi/experimental/tangle.hpp>
template <size_t N> auto chunk_of(sycl::sub_group parent) { return syclex::chunked_partition<N>(parent); }
inline auto ballot_of(sycl::sub_group parent, bool side) { return syclex::binary_partition(parent, side); }
inline auto tangle_of(sycl::sub_group parent) { return syclex::entangle(parent); }
inline auto whoever_is_here() { return syclex::this_work_item::get_opportunistic_group(); }
#else // the extension's older names, as in icpx 2025
#include <sycl/ext/oneapi/experimental/ballot_group.hpp>
#include <sycl/ext/oneapi/experimental/fixed_size_group.hpp>
#include <sycl/ext/oneapi/experimental/opportunistic_group.hpp>
#include <sycl/ext/oneapi/experimental/tangle_group.hpp>
template <size_t N> auto chunk_of(sycl::sub_group parent) { return syclex::get_fixed_size_group<N>(parent); }
inline auto ballot_of(sycl::sub_group parent, bool side) { return syclex::get_ballot_group(parent, side); }
inline auto tangle_of(sycl::sub_group parent) { return syclex::get_tangle_group(parent); }
inline auto whoever_is_here() { return syclex::this_kernel::get_opportunistic_group(); }
#endif

inline sycl::sub_group own_sub_group() { return get_nd_item<1>().get_sub_group(); }
inline size_t own_place() { return place(get_nd_item<1>()); }

struct WorkGroup {
  template <class Body> static void run(bool, int *, Body body) { body(get_nd_item<1>().get_group()); }
};

struct SubGroup {
  template <class Body> static void run(bool, int *, Body body) { body(own_sub_group()); }
};

template <size_t N> struct Chunk {
  template <class Body> static void run(bool, int *, Body body) { body(chunk_of<N>(own_sub_group())); }
};

struct Ballot {
  template <class Body> static void run(bool side, int *, Body body) { body(ballot_of(own_sub_group(), side)); }
};

struct Tangle {
  template <class Body> static void run(bool side, int *, Body body) {
    if (side) body(tangle_of(own_sub_group()));
  }
};

// The device chooses the members, so each one tells the host who its leader is.
struct Opportunistic {
  template <class Body> static void run(bool side, int *leader, Body body) {
    if (!side) return;
    auto group = whoever_is_here();
    *leader = sycl::group_broadcast(group, int(own_place()));
    body(group);
  }
};

// Runs `body(group, i)`, where `i` is the work-item's place in every buffer.
template <class Team, class Body> void in_team(const bool *sides, int *leaders, Body body) {
  size_t i = own_place();
  Team::run(sides[i], leaders + i, [&](auto group) { body(group, i); });
}

#define TEAM_KERNEL(width) SUB_GROUP_SIZE(size_of(-width)) KERNEL(1)
