#include "../check.h"

// Every thread of an uneven three-dimensional launch runs exactly once.
__global__ void visit(int* visits) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  atomicAdd(visits + block * blockDim.x * blockDim.y * blockDim.z + thread, 1);
}

int main() {
  Buffer<int> visits(3 * 4 * 5 * 7 * 5 * 3);
  visit<<<dim3(3, 4, 5), dim3(7, 5, 3)>>>(visits.data);
  expect_each("visits", visits.read(), [](int) { return 1; });
}
