// A CUDA program whose argument says what goes wrong.
#include <cstdlib>
#include <cstring>

__global__ void kernel(volatile int *words, bool reads_past_the_end, bool races) {
  __shared__ volatile int shared[8];
  shared[threadIdx.x] = words[threadIdx.x + reads_past_the_end];
  if (!races) __syncthreads();
  words[threadIdx.x] = shared[threadIdx.x ^ 1];
}

int main(int, char **arguments) {
  int *words;
  cudaMalloc(&words, 8 * sizeof(int));
  kernel<<<1, 8>>>(words, !strcmp(arguments[1], "read_past_the_end"), !strcmp(arguments[1], "race"));
  cudaDeviceSynchronize();
  if (!strcmp(arguments[1], "crash")) abort();
  return !strcmp(arguments[1], "exit");
}
