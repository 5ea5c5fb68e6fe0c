#include "../check.h"

MAP(narrow, unsigned, int, __clz(x))
MAP(wide, u64, int, __clzll(x))

int leading_zeros(u64 value, int width) {
  for (; value; value >>= 1) width--;
  return width;
}

int main() {
  const auto words = bit_patterns<unsigned>();
  const auto longs = bit_patterns<u64>();
  expect_each("__clz", evaluate(narrow, words), [&](int i) { return leading_zeros(words[i], 32); });
  expect_each("__clzll", evaluate(wide, longs), [&](int i) { return leading_zeros(longs[i], 64); });
}
