#include "../check.h"

MAP(vote, int, int, __all(x) != 0)

int main() {
  const int wave = device().warpSize;
  const auto in = conditions(wave);
  expect_each("__all", evaluate(vote, in), [&](int i) { return count_true(in, i, wave) == wave; });
}
