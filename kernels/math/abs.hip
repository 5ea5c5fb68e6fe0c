#include "../check.h"

MAP(magnitude, long long, long long, llabs(x / 2))

int main() {
  const auto in = bit_patterns<long long>();
  expect_each("llabs", evaluate(magnitude, in), [&](int i) { return in[i] < 0 ? -(in[i] / 2) : in[i] / 2; });
}
