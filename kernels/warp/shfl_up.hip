#include "../check.h"

// The lowest lanes keep their own value.
MAP(up, float, float, __shfl_up(x, 3))

int main() {
  const int wave = device().warpSize;
  const auto in = uniform<float>(-1, 1);
  expect_each("__shfl_up", evaluate(up, in), [&](int i) { return in[i % wave < 3 ? i : i - 3]; });
}
