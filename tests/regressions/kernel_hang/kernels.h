#pragma once
#include <hip/hip_runtime.h>
#include <cstdint>
__global__ void fill(int* values);
__global__ void scale(int* values, int factor);
__global__ void seek(volatile int* values, uint64_t remainder);
