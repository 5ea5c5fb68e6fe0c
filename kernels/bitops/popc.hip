#include "../check.h"

MAP(narrow, unsigned, int, __popc(x))
MAP(wide, u64, int, __popcll(x))

int ones(u64 value) { return value ? int(value & 1) + ones(value >> 1) : 0; }

int main() {
  const auto words = bit_patterns<unsigned>();
  const auto longs = bit_patterns<u64>();
  expect_each("__popc", evaluate(narrow, words), [&](int i) { return ones(words[i]); });
  expect_each("__popcll", evaluate(wide, longs), [&](int i) { return ones(longs[i]); });
}
