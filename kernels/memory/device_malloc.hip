#include "../check.h"

// The memory of one kernel's malloc is read and freed by the next.
__global__ void take(int** blocks) {
  int* own = blocks[threadIdx.x] = static_cast<int*>(malloc(8 * sizeof(int)));
  for (int at = 0; own && at < 8; at++) own[at] = threadIdx.x + at;
}
__global__ void give(int** blocks, int* sums) {
  int* own = blocks[threadIdx.x];
  for (int at = 0; own && at < 8; at++) sums[threadIdx.x] += own[at];
  free(own);
}

int main() {
  Buffer<int*> blocks(64);
  Buffer<int> sums(64);
  take<<<1, 64>>>(blocks.data);
  give<<<1, 64>>>(blocks.data, sums.data);
  expect_each("device malloc", sums.read(), [](int i) { return 8 * i + 28; });
}
