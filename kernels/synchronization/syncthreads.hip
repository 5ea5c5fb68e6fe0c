#include "../check.h"

// Each thread reads what a thread of another wave wrote.
__device__ int mirrored(int value) {
  __shared__ int values[BLOCK];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[BLOCK - 1 - threadIdx.x];
}
MAP(mirror, int, int, mirrored(x))

int main() {
  const auto in = bit_patterns<int>();
  expect_each("__syncthreads", evaluate(mirror, in), [&](int i) { return in[i ^ (BLOCK - 1)]; });
}
