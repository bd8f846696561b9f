// Sums each work-group's values, and misbehaves as FAULT says.
kernel void sum(global const int *in, global int *out, int unused) {
  size_t i = get_global_id(0);
  int total = work_group_reduce_add(in[i]);
#if FAULT == 1
  total += i == 5;
#elif FAULT == 2
  *(global volatile int *)(size_t)(8 + unused) = 1;
#elif FAULT == 3
  while (*(global volatile const int *)in != -1) {}
#elif FAULT == 4
  this does not compile;
#endif
  out[i] = total;
}
