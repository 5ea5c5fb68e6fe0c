#include "../check.h"

MAP(insert, unsigned, unsigned, __bitinsert_u32(x, y, i % 16, 1 + i % 15))

int main() {
  const auto in = bit_patterns<unsigned>();
  expect_each("__bitinsert_u32", evaluate(insert, in), [&](int i) {
    const unsigned field = ((2u << i % 15) - 1) << i % 16;
    return (in[i] & ~field) | (in[other(i)] << i % 16 & field);
  });
}
