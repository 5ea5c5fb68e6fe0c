#include "../check.h"

// All threads race for 64 slots. Each slot has exactly one winner, who is recorded in it.
__global__ void claim(int* slots, int* won) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  won[i] = atomicCAS(slots + i % 64, -1, i) == -1;
}

int main() {
  Buffer<int> slots(64, -1), won(N);
  claim<<<N / BLOCK, BLOCK>>>(slots.data, won.data);
  const auto owners = slots.read(), winners = won.read();
  expect("the winners", std::count(winners.begin(), winners.end(), 1), 64);
  expect_each("atomicCAS", winners, [&](int i) { return owners[i % 64] == i; });
}
