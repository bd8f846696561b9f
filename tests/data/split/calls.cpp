// RUN: %cxx %s -o %t.out
// RUN: %t.out
// SPLIT: ^(errors \+= )?Test
#include "helper.h"

template <int N> void Test() {
#ifdef FAULTS
  static_assert(N != 5, "planted");
  assert(N != 2);
  if (N == 3) *(volatile int *)0 = 0;
#endif
  printf("ran %d\n", N);
}

static int TestCounted() {
#ifdef FAULTS
  return 1;
#endif
  return 0;
}

int main() {
  int errors = 0;
  Test<1>();
  Test<2>();
  Test<
      3>();
  Test<4>();
  Test<5>();
  errors += TestCounted();
  printf("line %d\n", __LINE__);
  return errors;
}
