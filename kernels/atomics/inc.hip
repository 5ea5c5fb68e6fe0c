#include "../check.h"

// It counts up to its limit, and then starts again at zero.
__global__ void step(unsigned* counter) { atomicInc(counter, 16u); }

int main() {
  Buffer<unsigned> counter(1);
  step<<<N / BLOCK, BLOCK>>>(counter.data);
  expect("atomicInc", counter.read()[0], N % 17);
}
