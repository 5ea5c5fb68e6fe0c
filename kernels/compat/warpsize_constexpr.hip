// warpSize as a constant expression.
#include <hip/hip_runtime.h>
__global__ void k(int* o) { __shared__ int s[warpSize]; s[threadIdx.x] = 1; o[0] = s[0]; }
