#include "../check.h"

__global__ void combine(const unsigned* in, unsigned* results) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAnd(results, ~(1u << i % 20));
  atomicOr(results + 1, 1u << i % 20);
  atomicXor(results + 2, in[i]);
}

int main() {
  const auto values = bit_patterns<unsigned>();
  Buffer<unsigned> in(values), results(std::vector<unsigned>{~0u, 0, 0});
  combine<<<N / BLOCK, BLOCK>>>(in.data, results.data);
  unsigned wanted[] = {0xfff00000, 0x000fffff, 0};
  for (unsigned value : values) wanted[2] ^= value;
  expect_each("and, or, xor", results.read(), [&](int i) { return wanted[i]; });
}
