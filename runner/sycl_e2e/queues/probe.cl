// The least that a working OpenCL driver must build and run.
kernel void probe(global unsigned char *byte) { *byte = 1; }
