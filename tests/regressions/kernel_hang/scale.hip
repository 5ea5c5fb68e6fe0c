#include "kernels.h"
__global__ void scale(int* values, int factor) { values[threadIdx.x] *= factor; }
