// This is correct code, which ROCm 5.2 compiles and 5.7 does not. Ginkgo met the same fault:
// https://github.com/llvm/llvm-project/issues/67574
#include <hip/hip_runtime.h>

#include "blocks.h"

constexpr unsigned lanes_in_block = 2;

template <class Value>
__device__ void copy_rows(const Value* __restrict__ from, const int* __restrict__ offsets, Value* __restrict__ to) {
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const unsigned lane = thread % lanes_in_block;
    const int rows = offsets[1] - offsets[0];
    for (int row = 0; row < rows; ++row) {
        to[row + lane] = from[row + lane];
    }
}

__global__ void copy_singles(const float* __restrict__ from, const int* __restrict__ offsets, float* __restrict__ to) {
    copy_rows(from, offsets, to);
}

__global__ void copy_halves(const short* __restrict__ from, const int* __restrict__ offsets, short* __restrict__ to) {
    copy_rows(from, offsets, to);
}

void copy_block(const float* from, const int* offsets, float* to) {
    copy_singles<<<1, lanes_in_block>>>(from, offsets, to);
}
