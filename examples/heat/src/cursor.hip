// This file has the example's bug. It writes one pointer through two pointer types, which is
// undefined behaviour, and newer compilers act on that.
#include <hip/hip_runtime.h>

#include "heat.h"

__host__ __device__ __attribute__((noinline)) int* retarget(int** slot, float** same, int* first, float* second) {
  *slot = first;
  *same = second;
  return *slot;
}

__global__ void follow(int** slot, float** same, int* first, float* second, int* moved) {
  *moved = retarget(slot, same, first, second) != first;
}

bool cursor_follows(bool on_device) {
  int moved = 0;
  if (on_device) {
    char* block;
    if (hipMalloc(&block, 64) != hipSuccess) return false;
    follow<<<1, 1>>>((int**)block, (float**)block, (int*)(block + 8), (float*)(block + 16), (int*)(block + 24));
    if (hipMemcpy(&moved, block + 24, sizeof moved, hipMemcpyDeviceToHost) != hipSuccess) return false;
  } else {
    int first, *slot;
    float second;
    moved = retarget(&slot, (float**)&slot, &first, &second) != &first;
  }
  return moved;
}
