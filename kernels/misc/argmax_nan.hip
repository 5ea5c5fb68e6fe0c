#include "../check.h"

// As Julia's findmax does it: NaN is the greatest, and of equals the first wins.
__device__ bool beats(const float* in, int a, int b) {
  if (isnan(in[a]) != isnan(in[b])) return isnan(in[a]);
  return in[a] > in[b] || (!(in[a] < in[b]) && a < b);
}
__global__ void argmax(const float* in, int* out) {
  __shared__ int best[BLOCK];
  const int own = threadIdx.x;
  best[own] = blockIdx.x * BLOCK + own;
  for (int distance = BLOCK / 2; distance > 0; distance /= 2) {
    __syncthreads();
    if (own < distance && beats(in, best[own + distance], best[own])) best[own] = best[own + distance];
  }
  if (own == 0) out[blockIdx.x] = best[0];
}

int main() {
  auto values = uniform<float>(0, 1);
  for (int block = 1; block < N / BLOCK; block += 2) {
    for (int at : {31, 32, 64, 200}) values[block * BLOCK + at + block / 2] = NAN;
  }
  Buffer<float> in(values);
  Buffer<int> out(N / BLOCK);
  argmax<<<N / BLOCK, BLOCK>>>(in.data, out.data);
  expect_each("the index of the maximum", out.read(), [&](int block) {
    const auto start = values.begin() + block * BLOCK, end = start + BLOCK;
    const auto nan = std::find_if(start, end, [](float value) { return value != value; });
    return (nan != end ? nan : std::max_element(start, end)) - values.begin();
  });
}
