#include "../check.h"

MAP(left, unsigned, unsigned, __funnelshift_l(x, y, i % 64))
MAP(right, unsigned, unsigned, __funnelshift_r(x, y, i % 64))

int main() {
  const auto in = bit_patterns<unsigned>();
  const auto joined = [&](int i) { return u64(in[other(i)]) << 32 | in[i]; };
  expect_each("__funnelshift_l", evaluate(left, in), [&](int i) { return joined(i) << i % 32 >> 32; });
  expect_each("__funnelshift_r", evaluate(right, in), [&](int i) { return joined(i) >> i % 32; });
}
