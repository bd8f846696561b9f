// Stream-K GEMM: the K steps of all output tiles are divided evenly among the work-groups, so
// several groups may share a tile and must reduce their partial results.
//
// SYCL does not promise that a waiting group lets another progress. So a group's place in the
// order is an atomic ticket, it waits only for earlier tickets, and every wait is bounded.
#include "atomic.hpp"
#include "common.hpp"
#include <sycl/ext/oneapi/bfloat16.hpp>

enum Strategy { atomic, linear, tree };
constexpr int tile_m = 4, tile_n = 8, tile_k = 4, tile_size = tile_m * tile_n;

// Zero before and after each launch.
struct Control {
  unsigned tickets, stalls;
};

template <class T> using Sum = std::conditional_t<sizeof(T) == 8, double, float>;

template <class T> void add_atomically(T *target, Sum<T> value) {
  if constexpr (sizeof(T) > 2) {
    device_atomic<T>(*target).fetch_add(value);
  } else { // there are no 16-bit atomics, so swap the word that holds the element
    size_t address = reinterpret_cast<size_t>(target);
    int shift = (address & 2) * 8;
    device_atomic<unsigned> word(*reinterpret_cast<unsigned *>(target - (address & 2) / 2));
    for (unsigned seen = word.load();;) {
      T sum = T(float(sycl::bit_cast<T>((unsigned short)(seen >> shift))) + value);
      unsigned bits = unsigned(sycl::bit_cast<unsigned short>(sum)) << shift;
      if (word.compare_exchange_weak(seen, (seen & ~(0xffffu << shift)) | bits)) break;
    }
  }
}

// A flag for each group, and after the flags a partial tile for each group. The leader's release
// and acquire carry its whole group's accesses, since a barrier orders them with the leader's.
// So no fence needs device scope, which the CUDA backend does not claim.
template <class S> struct Workspace {
  unsigned *flags;
  S *partials;
  Control *control;
  unsigned long spin_limit;

  void publish(sycl::group<1> group, int ticket, S value) const {
    partials[ticket * tile_size + group.get_local_id(0)] = value;
    sycl::group_barrier(group);
    if (group.leader()) device_atomic<unsigned>(flags[ticket]).store(1);
  }

  S receive(sycl::group<1> group, int ticket) const {
    if (group.leader()) {
      device_atomic<unsigned> flag(flags[ticket]);
      device_atomic<unsigned> stalls(control->stalls);
      for (unsigned long spins = 0; !flag.load() && !stalls.load(); ++spins)
        if (spins == spin_limit) stalls.fetch_add(1);
      flag.store(0);
    }
    sycl::group_barrier(group);
    return partials[ticket * tile_size + group.get_local_id(0)];
  }
};

template <class T> KERNEL(1) void clear(T *c) { c[get_nd_item<1>().get_global_id(0)] = T(0); }

template <Strategy S, class T>
KERNEL(1) void stream_k(const T *a, const T *b, T *c, int m, int n, int depth, unsigned *words, Control *control,
                        unsigned long spin_limit) {
  auto group = get_nd_item<1>().get_group();
  int groups = group.get_group_range(0), me = group.get_local_id(0);
  Workspace<Sum<T>> workspace{words, reinterpret_cast<Sum<T> *>(words + (groups + 1) / 2 * 2), control, spin_limit};

  int ticket = 0;
  if (group.leader()) {
    ticket = device_atomic<unsigned>(control->tickets).fetch_add(1);
    if (ticket == groups - 1) device_atomic<unsigned>(control->tickets).store(0);
  }
  ticket = sycl::group_broadcast(group, ticket);

  int tiles_n = n / tile_n, steps = (depth + tile_k - 1) / tile_k;
  int total = m / tile_m * tiles_n * steps;
  int begin = ticket * total / groups, end = (ticket + 1) * total / groups;

  // Last tile first: a group publishes what it owes before it waits for what it is owed.
  for (int tile = (end - 1) / steps; tile >= begin / steps; --tile) {
    int tile_begin = tile * steps;
    int row = tile / tiles_n * tile_m + me / tile_n, column = tile % tiles_n * tile_n + me % tile_n;
    int k_begin = (std::max(begin, tile_begin) - tile_begin) * tile_k;
    int k_end = std::min((end - tile_begin) * tile_k, depth);
    Sum<T> sum = 0;
    for (int k = k_begin; k < k_end; ++k) sum += Sum<T>(a[row * depth + k]) * Sum<T>(b[k * n + column]);
    T *result = c + row * n + column;

    // The tile's owner is its latest ticket; rank counts back from there.
    int first = ((tile_begin + 1) * groups - 1) / total;
    int owner = ((tile_begin + steps) * groups - 1) / total;
    int rank = owner - ticket, sharers = owner - first + 1;
    if constexpr (S == atomic) {
      add_atomically(result, sum);
      continue;
    } else if constexpr (S == linear) {
      for (int other = first; rank == 0 && other < owner; ++other) sum += workspace.receive(group, other);
    } else {
      for (int reach = 1; !(rank & reach) && rank + reach < sharers; reach *= 2)
        sum += workspace.receive(group, ticket - reach);
    }
    if (rank == 0)
      *result = T(sum);
    else
      workspace.publish(group, ticket, sum);
  }
}
