#include "../check.h"

// It counts down to zero, and then starts again at its limit.
__global__ void step(unsigned* counter) { atomicDec(counter, 136u); }

int main() {
  Buffer<unsigned> counter(1);
  step<<<N / BLOCK, BLOCK>>>(counter.data);
  expect("atomicDec", counter.read()[0], 137 - N % 137);
}
