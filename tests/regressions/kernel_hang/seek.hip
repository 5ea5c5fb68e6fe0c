#include "kernels.h"
// It waits for a remainder that is there from the start.
__global__ void seek(volatile int* values, uint64_t remainder) {
  while (uint64_t(int64_t(values[0])) % uint64_t(int64_t(values[1])) != remainder) {}
}
