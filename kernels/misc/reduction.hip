#include "../check.h"

// 64 million values, in blocks of the largest size.
__global__ void sum(const unsigned* in, size_t count, u64* total) {
  __shared__ u64 parts[1024];
  u64 own = 0;
  for (size_t i = blockIdx.x * 1024 + threadIdx.x; i < count; i += gridDim.x * 1024) own += in[i];
  parts[threadIdx.x] = own;
  for (unsigned distance = 512; distance > 0; distance /= 2) {
    __syncthreads();
    if (threadIdx.x < distance) parts[threadIdx.x] += parts[threadIdx.x + distance];
  }
  if (threadIdx.x == 0) atomicAdd(total, parts[0]);
}

int main() {
  const auto values = bit_patterns<unsigned>((1 << 26) + 1025);
  Buffer<unsigned> in(values);
  Buffer<u64> total(1);
  sum<<<1025, 1024>>>(in.data, values.size(), total.data);
  u64 wanted = 0;
  for (unsigned value : values) wanted += value;
  expect("the sum", total.read()[0], wanted);
}
