// Included once for each case, with T, CALL and, for sub-groups, WIDTH set.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#ifdef WIDTH
__attribute__((intel_reqd_sub_group_size(WIDTH)))
#endif
kernel void collective(global const T *in, global const T *unused_init, global T *out) {
#if DIMS == 1
  size_t i = get_global_id(0);
#else
  size_t group = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                 get_group_id(0);
  size_t i = group * get_local_size(0) * get_local_size(1) * get_local_size(2) + get_local_linear_id();
#endif
  out[i] = CALL(in[i]);
}
