#include "../check.h"

__global__ void count(const unsigned char* in, int* bins) {
  __shared__ int own[BLOCK];
  own[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(own + in[blockIdx.x * blockDim.x + threadIdx.x], 1);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

int main() {
  const auto values = bit_patterns<unsigned char>();
  Buffer<unsigned char> in(values);
  Buffer<int> bins(BLOCK);
  count<<<N / BLOCK, BLOCK>>>(in.data, bins.data);
  expect_each("the histogram", bins.read(), [&](int bin) { return std::count(values.begin(), values.end(), bin); });
}
