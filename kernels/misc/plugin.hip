// The library that dlopen.hip loads.
#include <hip/hip_runtime.h>

__global__ void triple(int* values) { values[threadIdx.x] *= 3; }

extern "C" void triple_on_device(int* values, int count) { triple<<<1, count>>>(values); }
