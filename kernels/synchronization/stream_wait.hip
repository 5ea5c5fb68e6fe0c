#include "../check.h"

// A kernel in one stream waits, through an event, for a slow one in another.
__global__ void slow(unsigned* values) {
  unsigned value = threadIdx.x;
  for (int step = 0; step < 200000; step++) value = value * 1664525u + 1013904223u;
  values[threadIdx.x] = value;
}
__global__ void invert(unsigned* values) { values[threadIdx.x] = ~values[threadIdx.x]; }

int main() {
  Buffer<unsigned> values(BLOCK);
  hipStream_t first, second;
  hipEvent_t done;
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  CHECK(hipEventCreate(&done));
  slow<<<1, BLOCK, 0, first>>>(values.data);
  CHECK(hipEventRecord(done, first));
  CHECK(hipStreamWaitEvent(second, done, 0));
  invert<<<1, BLOCK, 0, second>>>(values.data);
  expect_each("the second stream", values.read(), [](unsigned value) {
    for (int step = 0; step < 200000; step++) value = value * 1664525u + 1013904223u;
    return ~value;
  });
}
