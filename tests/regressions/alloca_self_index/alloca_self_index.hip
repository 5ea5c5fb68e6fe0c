// Compile: hipcc -O3 --offload-arch=gfx90a -c.
// 5.7.1, 7.2.4: the compiler crashes.  6.4.3: builds.
// Cause: promoting an array to a vector keeps a deleted load from that array as an index into it.
// https://github.com/llvm/llvm-project/pull/123173
#include <hip/hip_runtime.h>
__global__ void chase(long* out, long first, int at) {
  long next[4] = {};
  next[at] = first;
  *out = next[next[next[0] & 3]];
}
