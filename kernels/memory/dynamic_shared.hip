#include "../check.h"

__global__ void rotate(const double* in, double* out) {
  extern __shared__ double staged[];
  for (int i = threadIdx.x; i < N; i += BLOCK) staged[i] = in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < N; i += BLOCK) out[i] = staged[other(i)];
}

int main() {
  const auto values = uniform<double>(-1, 1);
  Buffer<double> in(values), out(N);
  rotate<<<1, BLOCK, N * sizeof(double)>>>(in.data, out.data);
  expect_each("shared memory", out.read(), [&](int i) { return values[other(i)]; });
}
