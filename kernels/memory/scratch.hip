#include "../check.h"

// An array that is indexed at run time lives in scratch memory.
__host__ __device__ unsigned shuffled(unsigned seed) {
  unsigned table[96];
  for (unsigned at = 0; at < 96; at++) table[at] = seed * (at + 1);
  for (unsigned step = 0; step < 50; step++) seed = table[seed % 96] += step;
  return seed;
}
MAP(walk, unsigned, unsigned, shuffled(x))

int main() {
  const auto in = bit_patterns<unsigned>();
  expect_each("the private array", evaluate(walk, in), [&](int i) { return shuffled(in[i]); });
}
