// Lists the GPUs that this install's runtime can use, one a line. It has no kernel of its own, so
// one build serves every arch; a fill and a copy make the runtime run its own kernels on each.
// With WITH_KERNEL it also runs one of ours, which shows that a compiler and a runtime fit together.
#include <hip/hip_runtime.h>

#include <unistd.h>

#include <cstdio>

#ifdef WITH_KERNEL
__global__ void invert(int* word) { *word = ~*word; }
#endif

static hipError_t exercise(int device) {
  int pattern = 0x5a5a5a5a;
  int* memory = nullptr;
  int back = 0;
  hipError_t error = hipSetDevice(device);
  if (error == hipSuccess) error = hipMalloc(&memory, 1 << 16);
  if (error == hipSuccess) error = hipMemset(memory, 0x5a, 1 << 16);
#ifdef WITH_KERNEL
  if (error == hipSuccess) invert<<<1, 1>>>(memory + 999);
  pattern = ~pattern;
#endif
  if (error == hipSuccess) error = hipMemcpy(&back, memory + 999, sizeof back, hipMemcpyDeviceToHost);
  if (error == hipSuccess) error = hipFree(memory);
  return error == hipSuccess && back != pattern ? hipErrorUnknown : error;
}

int main() {
  int count = 0, runtime = 0, healthy = 0;
  hipError_t error = hipGetDeviceCount(&count);
  if (error == hipSuccess) error = hipRuntimeGetVersion(&runtime);
  if (error != hipSuccess || count == 0) {
    printf("no usable GPU: %s\n", hipGetErrorName(error));
    // With no driver there is no GPU that this runtime could have failed on.
    return access("/dev/kfd", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0;
  }
  for (int device = 0; device < count; device++) {
    hipDeviceProp_t properties;
    error = hipGetDeviceProperties(&properties, device);
    if (error == hipSuccess) error = exercise(device);
    if (error != hipSuccess) {
      printf("GPU %d does not work: %s\n", device, hipGetErrorName(error));
      continue;
    }
    char arch[300];
#ifdef __HIP_PLATFORM_NVIDIA__
    snprintf(arch, sizeof arch, "sm_%d%d", properties.major, properties.minor);
#else
    snprintf(arch, sizeof arch, "%s", properties.gcnArchName);
#endif
    printf("gpubisect-device\t%d\t%s\t%d\t%d\t%s\n", device, arch, properties.warpSize, runtime, properties.name);
#if !defined(__HIP_PLATFORM_NVIDIA__) && HIP_VERSION >= 50200000
    // HIP leaves out a GPU that it cannot drive, so only the UUID is sure to name the same one to the HSA runtime.
    hipUUID uuid = {};
    if (hipDeviceGetUuid(&uuid, device) == hipSuccess) printf("gpubisect-uuid\t%d\t%.16s\n", device, uuid.bytes);
#endif
    fflush(stdout);
    healthy++;
  }
  return healthy == 0;
}
