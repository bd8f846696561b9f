// Generated kernels are appended to this.
kernel void place_by_sub_group(global unsigned *out) {
  out[get_local_id(0)] = get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id();
}
