#include "../check.h"

MAP(vote, int, int, __any(x) != 0)

int main() {
  const int wave = device().warpSize;
  const auto in = conditions(wave);
  expect_each("__any", evaluate(vote, in), [&](int i) { return count_true(in, i, wave) > 0; });
}
