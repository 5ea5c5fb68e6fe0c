#include "../check.h"

MAP(from_lane, int, int, __shfl(x, (5 * i + 1) % warpSize))
MAP(in_eights, double, double, __shfl(x, 3, 8))

int main() {
  const int wave = device().warpSize;
  const auto ints = bit_patterns<int>();
  const auto reals = uniform<double>(-1, 1);
  expect_each("__shfl", evaluate(from_lane, ints), [&](int i) { return ints[i - i % wave + (5 * i + 1) % wave]; });
  expect_each("__shfl of width 8", evaluate(in_eights, reals), [&](int i) { return reals[i - i % 8 + 3]; });
}
