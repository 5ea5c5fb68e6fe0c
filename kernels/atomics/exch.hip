#include "../check.h"

// Each value that enters the slot leaves it once, apart from the last.
__global__ void pass_on(int* slot, int* taken) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  taken[i] = atomicExch(slot, i + 1);
}

int main() {
  Buffer<int> slot(1), taken(N);
  pass_on<<<N / BLOCK, BLOCK>>>(slot.data, taken.data);
  auto values = taken.read();
  values.push_back(slot.read()[0]);
  std::sort(values.begin(), values.end());
  expect_each("atomicExch", values, [](int i) { return i; });
}
