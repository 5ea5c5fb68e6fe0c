#include "../check.h"

MAP(near, int, int, __shfl_xor(x, 5))
MAP(across, int, int, __shfl_xor(x, warpSize / 2))

int main() {
  const int wave = device().warpSize;
  const auto in = bit_patterns<int>();
  expect_each("__shfl_xor", evaluate(near, in), [&](int i) { return in[i ^ 5]; });
  expect_each("__shfl_xor across the wave", evaluate(across, in), [&](int i) { return in[i ^ wave / 2]; });
}
