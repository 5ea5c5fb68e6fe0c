#include "../check.h"

MAP(vote, int, int, __syncthreads_and(x) != 0)

int main() {
  const auto in = conditions(BLOCK);
  expect_each("__syncthreads_and", evaluate(vote, in), [&](int i) { return count_true(in, i, BLOCK) == BLOCK; });
}
