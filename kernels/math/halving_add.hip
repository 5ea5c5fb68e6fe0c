#include "../check.h"

MAP(down, unsigned, unsigned, __uhadd(x, y))
MAP(up, unsigned, unsigned, __urhadd(x, y))

int main() {
  const auto in = uniform<unsigned>(0, 2e9);
  expect_each("__uhadd", evaluate(down, in), [&](int i) { return (u64(in[i]) + in[other(i)]) / 2; });
  expect_each("__urhadd", evaluate(up, in), [&](int i) { return (u64(in[i]) + in[other(i)] + 1) / 2; });
}
