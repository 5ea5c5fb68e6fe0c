#include "../check.h"

// More shared memory for each block must leave room for fewer blocks.
__global__ void stage(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = out[0];
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

int main() {
  const hipDeviceProp_t properties = device();
  int lean, heavy;
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&lean, stage, BLOCK, BLOCK * sizeof(int)));
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&heavy, stage, BLOCK, 48 * 1024));
  expect("a heavy block still fits", heavy >= 1, true);
  expect("fewer heavy blocks fit than lean ones", heavy < lean, true);
  expect("the lean blocks' threads fit", lean * BLOCK <= properties.maxThreadsPerMultiProcessor, true);
}
