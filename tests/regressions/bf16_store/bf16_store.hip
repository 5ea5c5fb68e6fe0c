// Compile: hipcc -O3 --offload-arch=gfx90a -c.
// 5.7.1: "Cannot select" a store that truncates to v4bf16.  6.4.3, 7.2.4: build.
// Cause: instruction selection folds the conversion into the store, and has no pattern for the result.
// https://github.com/npatsakula/svod/pull/109
#include <hip/hip_runtime.h>
typedef float floats __attribute__((ext_vector_type(4)));
typedef __bf16 halves __attribute__((ext_vector_type(4)));
__global__ void narrow(halves* to, const floats* from) {
  to[threadIdx.x] = __builtin_convertvector(from[threadIdx.x], halves);
}
