// Run: hipcc -O3 --offload-arch=gfx942, on the emulator.
// 5.7.1: the third of four launches never ends.  6.4.3: passes.
// Cause: the wrong remainder of ../udiv64_shrunk, here in the condition of a loop.
#include "kernels.h"
int main() {
  int* values;
  if (hipMalloc(&values, 2 * sizeof(int))) return 125;
  fill<<<1, 2>>>(values);
  scale<<<1, 2>>>(values, -1);
  seek<<<1, 1>>>(values, uint64_t(int64_t(-7)) % 1000);
  scale<<<1, 2>>>(values, 2);
  return hipDeviceSynchronize() ? 1 : 0;
}
