#include "../check.h"

// The last block to finish must see what every other block wrote before its fence.
__global__ void gather(volatile unsigned* parts, unsigned* finished, unsigned* total) {
  parts[blockIdx.x] = 3 * blockIdx.x + 1;
  __threadfence();
  if (atomicAdd(finished, 1u) != gridDim.x - 1) return;
  __threadfence();
  for (unsigned block = 0; block < gridDim.x; block++) *total += parts[block];
}

int main() {
  Buffer<unsigned> parts(N), finished(1), total(1);
  gather<<<N, 1>>>(parts.data, finished.data, total.data);
  expect("the sum after the fences", total.read()[0], 3u * N * (N - 1) / 2 + N);
}
