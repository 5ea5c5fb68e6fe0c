#include "../check.h"

MAP(load_short, short, short, __ldg(in + other(i)))
MAP(load_double, double, double, __ldg(in + other(i)))

int main() {
  const auto shorts = bit_patterns<short>();
  const auto reals = uniform<double>(-9, 9);
  expect_each("__ldg of a short", evaluate(load_short, shorts), [&](int i) { return shorts[other(i)]; });
  expect_each("__ldg of a double", evaluate(load_double, reals), [&](int i) { return reals[other(i)]; });
}
