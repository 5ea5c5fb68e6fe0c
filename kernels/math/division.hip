#include "../check.h"

// GPUs have no instruction for it, so the compiler expands it.
MAP(quotient, u64, u64, x / (y >> i % 60 | 1))
MAP(remainder_of, long long, long long, x / 2 % (y / 4 | 1))

int main() {
  const auto in = bit_patterns<u64>();
  const auto signs = bit_patterns<long long>();
  expect_each("/", evaluate(quotient, in), [&](int i) { return in[i] / (in[other(i)] >> i % 60 | 1); });
  expect_each("%", evaluate(remainder_of, signs), [&](int i) { return signs[i] / 2 % (signs[other(i)] / 4 | 1); });
}
