// Stream-K for a single output tile, with a planted race: see docs/reference/flaky-cases.md.
#include <sycl/atomic_ref.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>

#define FLAG_BEFORE_DATA 1

using Atomic = sycl::atomic_ref<unsigned, sycl::memory_order::acq_rel, sycl::memory_scope::device>;
constexpr int side = 4; // of the tile; each work-item computes one element

// `flags` holds one flag for each group, and then the ticket counter.
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void stream_k(const float *a, const float *b, float *c, int k, unsigned *flags, float *partials,
              long spin_limit) {
  auto group = sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_group();
  int groups = group.get_group_range(0), me = group.get_local_id(0);
  int ticket = sycl::group_broadcast(group, me == 0 ? Atomic(flags[groups]).fetch_add(1) : 0);
  bool owner = ticket == groups - 1;

  if (FLAG_BEFORE_DATA && me == 0 && !owner) Atomic(flags[ticket]).store(1);
  sycl::group_barrier(group);
  float sum = 0;
  for (int i = ticket * k / groups; i < (ticket + 1) * k / groups; ++i)
    sum += a[me / side * k + i] * b[i * side + me % side];

  if (!owner) {
    partials[ticket * side * side + me] = sum;
    sycl::group_barrier(group);
    if (me == 0) Atomic(flags[ticket]).store(1);
    return;
  }
  for (int other = ticket - 1; other >= 0; --other) {
    for (long spins = 0; me == 0 && !Atomic(flags[other]).load() && spins < spin_limit; ++spins) {}
    sycl::group_barrier(group);
    sum += partials[other * side * side + me];
  }
  c[me] = sum;
}
