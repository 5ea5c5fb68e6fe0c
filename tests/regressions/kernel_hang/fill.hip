#include "kernels.h"
__global__ void fill(int* values) { values[threadIdx.x] = threadIdx.x ? -1000 : 7; }
