#include "../check.h"

MAP(to_even, float, float, rintf(x))
MAP(away, float, float, roundf(x))
MAP(down, float, int, __float2int_rd(x))

int main() {
  std::vector<float> quarters(N);
  for (int i = 0; i < N; i++) quarters[i] = (i - N / 2) / 4.0f;
  expect_each("rintf", evaluate(to_even, quarters), [&](int i) { return std::nearbyint(quarters[i]); });
  expect_each("roundf", evaluate(away, quarters), [&](int i) { return std::round(quarters[i]); });
  expect_each("__float2int_rd", evaluate(down, quarters), [&](int i) { return i / 4 - N / 8; });
}
