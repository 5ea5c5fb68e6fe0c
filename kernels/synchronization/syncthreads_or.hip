#include "../check.h"

MAP(vote, int, int, __syncthreads_or(x) != 0)

int main() {
  const auto in = conditions(BLOCK);
  expect_each("__syncthreads_or", evaluate(vote, in), [&](int i) { return count_true(in, i, BLOCK) > 0; });
}
