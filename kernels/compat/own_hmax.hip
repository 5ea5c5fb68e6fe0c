// A project's own __hmax, which collides with HIP's in some releases.
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
__device__ inline __half __hmax(const __half a, const __half b) { return __hgt(a, b) ? a : b; }
__global__ void k(__half* o) { o[0] = __hmax(o[1], o[2]); }
