// Run: hipcc -O3 --offload-arch=gfx942, on the emulator.
// 5.7.1: passes.  6.4.3, 7.2.4: wrong value.
// Cause: instruction selection takes the xor for one more sum of a dot product.
// https://github.com/llvm/llvm-project/pull/198412
#include <hip/hip_runtime.h>
#include <cstdio>
__global__ void mix(unsigned* io) {
  unsigned a = io[threadIdx.x], b = io[threadIdx.x + 1];
  auto product = [=](int byte) { return (a >> 8 * byte & 255) * (b >> 8 * byte & 255); };
  io[2] = product(0) + (product(1) ^ 0x5555u);
}
int main() {
  unsigned v[3] = {0x0302, 0x0705, 0}, *d;
  if (hipMalloc(&d, sizeof v) || hipMemcpy(d, v, sizeof v, hipMemcpyHostToDevice)) return 125;
  mix<<<1, 1>>>(d);
  if (hipMemcpy(v, d, sizeof v, hipMemcpyDeviceToHost)) return 125;
  if (v[2] != 10 + (21 ^ 0x5555u)) { printf("got %u, expected 21834\n", v[2]); return 1; }
}
