#include "../check.h"

__constant__ int source[BLOCK];
__device__ int target[BLOCK];
__global__ void reverse() { target[threadIdx.x] = source[BLOCK - 1 - threadIdx.x]; }

int main() {
  const auto in = bit_patterns<int>(BLOCK);
  std::vector<int> out(BLOCK);
  CHECK(hipMemcpyToSymbolAsync(HIP_SYMBOL(source), in.data(), BLOCK * sizeof(int), 0, hipMemcpyHostToDevice, 0));
  reverse<<<1, BLOCK>>>();
  CHECK(hipMemcpyFromSymbolAsync(out.data(), HIP_SYMBOL(target), BLOCK * sizeof(int), 0, hipMemcpyDeviceToHost, 0));
  finish_kernels();
  expect_each("the symbol", out, [&](int i) { return in[BLOCK - 1 - i]; });
}
