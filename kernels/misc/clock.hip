#include "../check.h"

// The clock must advance, and never go back. The wait is bounded, should it stand still.
__global__ void watch(int* advanced) {
  const long long start = clock64();
  long long last = start;
  for (int look = 0; look < 1000000 && last - start < 100000; look++) {
    const long long now = clock64();
    if (now < last && last - now < 1000) return;
    last = now;
  }
  advanced[blockIdx.x] = last != start;
}

int main() {
  Buffer<int> advanced(8);
  watch<<<8, 1>>>(advanced.data);
  expect_each("clock64 advances", advanced.read(), [](int) { return 1; });
}
