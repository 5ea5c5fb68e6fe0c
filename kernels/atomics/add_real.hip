#include "../check.h"

// Every partial sum is exact, so the order of the additions does not matter.
__global__ void add(float* narrow, double* wide) {
  atomicAdd(narrow, 0.25f * (threadIdx.x % 8));
  atomicAdd(wide, 1e9 + 0.5);
}

int main() {
  Buffer<float> narrow(1);
  Buffer<double> wide(1);
  add<<<N / BLOCK, BLOCK>>>(narrow.data, wide.data);
  expect("atomicAdd of float", narrow.read()[0], 7 * N / 8);
  expect("atomicAdd of double", wide.read()[0], (1e9 + 0.5) * N);
}
