#pragma once
#include <sycl/atomic_ref.hpp>
#include <sycl/group_barrier.hpp>

template <class T>
using device_atomic = sycl::atomic_ref<T, sycl::memory_order::acq_rel, sycl::memory_scope::device,
                                       sycl::access::address_space::global_space>;
