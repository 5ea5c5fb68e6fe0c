#include "../check.h"

MAP(narrow, unsigned, unsigned, __brev(x))
MAP(wide, u64, u64, __brevll(x))

u64 reversed(u64 value, int width) {
  u64 result = 0;
  for (int bit = 0; bit < width; bit++) result = result << 1 | (value >> bit & 1);
  return result;
}

int main() {
  const auto words = bit_patterns<unsigned>();
  const auto longs = bit_patterns<u64>();
  expect_each("__brev", evaluate(narrow, words), [&](int i) { return reversed(words[i], 32); });
  expect_each("__brevll", evaluate(wide, longs), [&](int i) { return reversed(longs[i], 64); });
}
