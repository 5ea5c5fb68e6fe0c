#include "../check.h"

// Whole vectors are loaded and stored, and their parts change places.
__global__ void turn(float4* values) {
  const float4 v = values[threadIdx.x];
  values[threadIdx.x] = make_float4(v.w, v.z, v.y, v.x);
}

int main() {
  const auto in = uniform<float>(-1, 1, 4 * BLOCK);
  Buffer<float> values(in);
  turn<<<1, BLOCK>>>(reinterpret_cast<float4*>(values.data));
  expect_each("float4", values.read(), [&](int i) { return in[i ^ 3]; });
}
