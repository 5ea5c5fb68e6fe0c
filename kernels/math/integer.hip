#include "../check.h"

MAP(high, int, int, __mulhi(x, y))
MAP(wide_high, u64, u64, __umul64hi(x, y))
MAP(short_product, int, int, __mul24(x % 40000, y % 40000))

int main() {
  const auto in = bit_patterns<int>();
  const auto longs = bit_patterns<u64>();
  expect_each("__mulhi", evaluate(high, in), [&](int i) { return (long long)in[i] * in[other(i)] >> 32; });
  expect_each("__umul64hi", evaluate(wide_high, longs), [&](int i) {
    return u64((unsigned __int128)longs[i] * longs[other(i)] >> 64);
  });
  expect_each("__mul24", evaluate(short_product, in), [&](int i) { return in[i] % 40000 * (in[other(i)] % 40000); });
}
