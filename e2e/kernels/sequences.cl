// Collectives that follow one another share the driver's scratch memory and barriers.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
// OP is _add or _max, because some drivers define `max` itself as a macro.
#define PASTE(a, b) a##b
#define CALL(function, op) PASTE(function, op)

kernel void sequence(global const T *in, global T *out, int plane, int planes) {
  size_t i = get_global_id(0);
#if LOOP
  for (; i < plane * planes; i += plane)
    out[i] = CALL(work_group_reduce, OP)(in[i]);
#else
  T first = CALL(work_group_reduce, OP)(in[i]);
  T second = CALL(work_group_scan_inclusive, OP)(in[i + plane]);
  T third = CALL(work_group_scan_exclusive, OP)(in[i + 2 * plane]);
  out[i] = first, out[i + plane] = second, out[i + 2 * plane] = third;
#endif
}
