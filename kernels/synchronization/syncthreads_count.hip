#include "../check.h"

MAP(vote, int, int, __syncthreads_count(x))

int main() {
  const auto in = conditions(BLOCK);
  expect_each("__syncthreads_count", evaluate(vote, in), [&](int i) { return count_true(in, i, BLOCK); });
}
