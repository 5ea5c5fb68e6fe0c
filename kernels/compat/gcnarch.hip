// The numeric arch, which gcnArchName replaced.
#include <hip/hip_runtime.h>
int arch(const hipDeviceProp_t& p) { return p.gcnArch; }
