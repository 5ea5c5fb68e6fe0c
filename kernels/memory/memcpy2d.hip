#include "../check.h"

__global__ void negate(char* rows, size_t pitch) { reinterpret_cast<int*>(rows + blockIdx.x * pitch)[threadIdx.x] *= -1; }

int main() {
  const int width = 37, height = 21, row = width * sizeof(int);
  const auto in = uniform<int>(-1000, 1000, width * height);
  std::vector<int> out(in.size());
  void* rows;
  size_t pitch;
  CHECK(hipMallocPitch(&rows, &pitch, row, height));
  CHECK(hipMemcpy2D(rows, pitch, in.data(), row, row, height, hipMemcpyHostToDevice));
  negate<<<height, width>>>(static_cast<char*>(rows), pitch);
  finish_kernels();
  CHECK(hipMemcpy2D(out.data(), row, rows, pitch, row, height, hipMemcpyDeviceToHost));
  expect_each("hipMemcpy2D", out, [&](int i) { return -in[i]; });
}
