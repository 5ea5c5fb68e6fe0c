// Run: hipcc -O3 --offload-arch=gfx942, on the emulator.
// 5.7.1: wrong value.  6.4.3, 7.2.4: pass.
// Cause: instcombine folds a median whose last operand is NaN to the larger of the others, and not the smaller.
// https://github.com/llvm/llvm-project/pull/139531
#include <hip/hip_runtime.h>
#include <cstdio>
__global__ void median(float* io) { io[2] = __builtin_amdgcn_fmed3f(io[0], io[1], __builtin_nanf("")); }
int main() {
  float v[3] = {1, 2, 0}, *d;
  if (hipMalloc(&d, sizeof v) || hipMemcpy(d, v, sizeof v, hipMemcpyHostToDevice)) return 125;
  median<<<1, 1>>>(d);
  if (hipMemcpy(v, d, sizeof v, hipMemcpyDeviceToHost)) return 125;
  if (v[2] != 1) { printf("got %g, expected 1\n", v[2]); return 1; }
}
