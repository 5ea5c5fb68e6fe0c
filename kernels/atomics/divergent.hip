#include "../check.h"

// The compiler may merge a wave's additions into one, and must then leave out the idle lanes.
__global__ void add(const unsigned* in, unsigned* total) {
  const unsigned value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (value % 3 == 0) atomicAdd(total, value);
}

int main() {
  const auto values = bit_patterns<unsigned>();
  Buffer<unsigned> in(values), total(1);
  add<<<N / BLOCK, BLOCK>>>(in.data, total.data);
  unsigned wanted = 0;
  for (unsigned value : values) wanted += value % 3 == 0 ? value : 0;
  expect("the sum of the active lanes", total.read()[0], wanted);
}
