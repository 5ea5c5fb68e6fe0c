#include "../check.h"

MAP(extract, unsigned, unsigned, __bitextract_u32(x, i % 16, 1 + i % 15))

int main() {
  const auto in = bit_patterns<unsigned>();
  expect_each("__bitextract_u32", evaluate(extract, in), [&](int i) { return (in[i] >> i % 16) % (2u << i % 15); });
}
