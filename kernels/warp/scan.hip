#include "../check.h"

// An inclusive prefix sum over a wave, as a SYCL sub-group scan does it.
__device__ unsigned scanned(unsigned sum) {
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const unsigned below = __shfl_up(sum, distance);
    if (int(threadIdx.x % warpSize) >= distance) sum += below;
  }
  return sum;
}
MAP(scan, unsigned, unsigned, scanned(x))

int main() {
  const int wave = device().warpSize;
  const auto in = bit_patterns<unsigned>();
  expect_each("scan", evaluate(scan, in), [&](int i) {
    unsigned sum = 0;
    for (int j = i - i % wave; j <= i; j++) sum += in[j];
    return sum;
  });
}
