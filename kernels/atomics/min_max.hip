#include "../check.h"

__global__ void bound(const int* in, int* least, int* most) {
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomicMin(least, value);
  atomicMax(most, value);
}

int main() {
  const auto values = uniform<int>(-1e9, 1e9);
  Buffer<int> in(values), least(1), most(1);
  bound<<<N / BLOCK, BLOCK>>>(in.data, least.data, most.data);
  expect("atomicMin", least.read()[0], *std::min_element(values.begin(), values.end()));
  expect("atomicMax", most.read()[0], *std::max_element(values.begin(), values.end()));
}
