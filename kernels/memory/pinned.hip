#include "../check.h"

// A kernel writes straight into the host's memory.
__global__ void fill(int* mapped) {
  mapped[threadIdx.x] = 11 * threadIdx.x;
  __threadfence_system();
}

int main() {
  void *host, *mapped;
  CHECK(hipHostMalloc(&host, BLOCK * sizeof(int), hipHostMallocMapped));
  CHECK(hipHostGetDevicePointer(&mapped, host, 0));
  fill<<<1, BLOCK>>>(static_cast<int*>(mapped));
  finish_kernels();
  const int* values = static_cast<int*>(host);
  expect_each("pinned memory", std::vector<int>(values, values + BLOCK), [](int i) { return 11 * i; });
}
