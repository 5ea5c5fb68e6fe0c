#include "../check.h"

MAP(narrow, int, int, __ffs(x))
MAP(wide, long long, int, __ffsll(x))

int first_set(u64 value) {
  for (int bit = 0; bit < 64; bit++) {
    if (value >> bit & 1) return bit + 1;
  }
  return 0;
}

int main() {
  const auto words = bit_patterns<int>();
  const auto longs = bit_patterns<long long>();
  expect_each("__ffs", evaluate(narrow, words), [&](int i) { return first_set(words[i]); });
  expect_each("__ffsll", evaluate(wide, longs), [&](int i) { return first_set(longs[i]); });
}
