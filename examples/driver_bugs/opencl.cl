// Minimal reproducers: see docs/reference/driver-bugs.md.
#define WIDTH(n) __attribute__((intel_reqd_sub_group_size(n)))

// Every work-item must get the first one's value.
WIDTH(32) kernel void intel_wide_broadcast(global unsigned *x) {
  size_t i = get_global_id(0);
  x[i] = work_group_broadcast(x[i], 0);
}

// The condition always holds, so each work-item must write one element for each of its turns.
WIDTH(8) kernel void intel_divergent_loop(global unsigned *x) {
  x += get_global_id(0);
  unsigned turns = *x % 4;
  for (unsigned i = 0; i < turns; ++i)
    if ((i + 11u) % 5u) *x = 1, x += get_global_size(0);
}

// Work-item 0 must take all three turns, although the others leave after one.
kernel void pocl_divergent_break(global unsigned *x) {
  unsigned id = get_local_id(0), b = x[id], c = id;
  for (unsigned i = 0; i < 3; ++i) {
    for (unsigned j = 0; j < 2; ++j) c += 1 - b, b ^= c;
    if (id) break;
  }
  x[id] = c;
}

// Only the second sub-group takes the branch.
WIDTH(4) kernel void pocl_sub_group_branch(global unsigned *x) {
  size_t i = get_global_id(0);
  if (get_sub_group_id() == 1) x[i] = sub_group_reduce_add(x[i]);
}
