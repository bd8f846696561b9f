// The types of composites.py.
#pragma once
#include "common.hpp"

#include <complex>
#include <sycl/ext/oneapi/bfloat16.hpp>
#include <sycl/marray.hpp>
#include <sycl/vector.hpp>

// A type that SYCL knows nothing about.
template <class T, int N> struct Struct {
  T members[N];
};

// An operator that SYCL knows nothing about. On a struct it combines each member with `Op`.
template <class Op> struct Custom {
  template <class T> T operator()(T a, T b) const { return Op{}(a, b); }

  template <class T, int N> Struct<T, N> operator()(Struct<T, N> a, Struct<T, N> b) const {
    for (int member = 0; member < N; ++member) a.members[member] = Op{}(a.members[member], b.members[member]);
    return a;
  }
};
