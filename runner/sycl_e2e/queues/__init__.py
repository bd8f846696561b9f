"""Ways to compile and launch kernels. Loaded in worker processes alone."""
