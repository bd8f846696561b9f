// Stream-K GEMM: the K steps of all output tiles are divided evenly among the work-groups, so
// several groups may share a tile and must reduce their partial results.
//
// SYCL does not promise that a waiting group lets another progress. So a group's place in the
// order is an atomic ticket, it waits only for earlier tickets, and every wait is bounded.
#pragma once
#include "atomic.hpp"
#include "common.hpp"

enum Strategy { atomic, linear, tree };

// Zero before and after each launch.
struct Control {
  unsigned tickets, stalls;
};

// A flag for each group, and after the flags a partial tile for each group. The leader's release
// and acquire carry its whole group's accesses, since a barrier orders them with the leader's.
// So no fence needs device scope, which the CUDA backend does not claim.
struct Workspace {
  unsigned *flags;
  char *partials;
  Control *control;
  unsigned long spin_limit;

  void publish(sycl::group<1> group, int ticket) const {
    sycl::group_barrier(group);
    if (group.leader()) device_atomic<unsigned>(flags[ticket]).store(1);
  }

  void wait_for(sycl::group<1> group, int ticket) const {
    if (group.leader()) {
      device_atomic<unsigned> flag(flags[ticket]);
      device_atomic<unsigned> stalls(control->stalls);
      for (unsigned long spins = 0; !flag.load() && !stalls.load(); ++spins)
        if (spins == spin_limit) stalls.fetch_add(1);
      flag.store(0);
    }
    sycl::group_barrier(group);
  }
};

inline int take_ticket(sycl::group<1> group, Control *control) {
  int ticket = 0;
  if (group.leader()) {
    ticket = device_atomic<unsigned>(control->tickets).fetch_add(1);
    if (ticket == group.get_group_range(0) - 1) device_atomic<unsigned>(control->tickets).store(0);
  }
  return sycl::group_broadcast(group, ticket);
}

// A Tile is a work-item's share of one output tile. It has the constants m, n, k and bytes, and it
// can multiply over a range of K, save and add a partial tile, and store or add its result.
template <Strategy S, class Tile, class In, class Out>
void multiply_in_streams(const In *a, const In *b, Out *c, int m, int n, int depth, unsigned *words, int flag_words,
                         Control *control, unsigned long spin_limit) {
  auto group = get_nd_item<1>().get_group();
  int groups = group.get_group_range(0), ticket = take_ticket(group, control);
  Workspace workspace{words, reinterpret_cast<char *>(words + flag_words), control, spin_limit};

  int tiles_n = n / Tile::n, steps = (depth + Tile::k - 1) / Tile::k;
  int total = m / Tile::m * tiles_n * steps;
  int begin = ticket * total / groups, end = (ticket + 1) * total / groups;

  // Last tile first: a group publishes what it owes before it waits for what it is owed.
  for (int tile = (end - 1) / steps; tile >= begin / steps; --tile) {
    int tile_begin = tile * steps;
    int row = tile / tiles_n * Tile::m, column = tile % tiles_n * Tile::n;
    int k_begin = (std::max(begin, tile_begin) - tile_begin) * Tile::k;
    int k_end = std::min((end - tile_begin) * Tile::k, depth);
    Tile sum;
    sum.multiply(a + row * depth, b + column, n, depth, k_begin, k_end);
    Out *result = c + row * n + column;
    auto receive = [&](int other) {
      workspace.wait_for(group, other);
      sum.add(workspace.partials + other * Tile::bytes);
    };

    // The tile's owner is its latest ticket; rank counts back from there.
    int first = ((tile_begin + 1) * groups - 1) / total;
    int owner = ((tile_begin + steps) * groups - 1) / total;
    int rank = owner - ticket, sharers = owner - first + 1;
    if constexpr (S == atomic) {
      sum.add_atomically_to(result, n, workspace.partials + ticket * Tile::bytes);
      continue;
    } else if constexpr (S == linear) {
      for (int other = first; rank == 0 && other < owner; ++other) receive(other);
    } else {
      for (int reach = 1; !(rank & reach) && rank + reach < sharers; reach *= 2) receive(ticket - reach);
    }
    if (rank == 0) {
      sum.store(result, n);
    } else {
      sum.save(workspace.partials + ticket * Tile::bytes);
      workspace.publish(group, ticket);
    }
  }
}

template <class T> KERNEL(1) void clear(T *c) { c[get_nd_item<1>().get_global_id(0)] = T(0); }
