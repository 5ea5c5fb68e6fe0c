#include "../check.h"

// The highest lanes keep their own value.
MAP(down, u64, u64, __shfl_down(x, 7))

int main() {
  const int wave = device().warpSize;
  const auto in = bit_patterns<u64>();
  expect_each("__shfl_down", evaluate(down, in), [&](int i) { return in[i % wave + 7 < wave ? i + 7 : i]; });
}
