// Each kernel copies its input rightly, but the last two only by luck.
kernel void sound(global const int *in, global int *out, local int *shared) {
  size_t i = get_local_id(0);
  shared[i ^ 1] = in[i ^ 1];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = shared[i];
}

kernel void read_past_the_end(global const volatile int *in, global int *out, local int *shared) {
  size_t i = get_local_id(0);
  int next = in[i + 1];
  out[i] = in[i];
}

kernel void race(global const int *in, global int *out, local volatile int *shared) {
  size_t i = get_local_id(0);
  shared[0] = i;
  out[i] = in[i];
}
