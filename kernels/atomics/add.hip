#include "../check.h"

__global__ void add(int* narrow, u64* wide) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(narrow, i - 1000);
  atomicAdd(wide, u64(i) << 24);
}

int main() {
  Buffer<int> narrow(1);
  Buffer<u64> wide(1);
  add<<<N / BLOCK, BLOCK>>>(narrow.data, wide.data);
  expect("atomicAdd of int", narrow.read()[0], N * (N - 1) / 2 - 1000 * N);
  expect("atomicAdd of 64 bits", wide.read()[0], u64(N * (N - 1) / 2) << 24);
}
