#include <hip/hip_runtime.h>

#include "heat.h"

bool has_device() {
  int count = 0;
  return hipGetDeviceCount(&count) == hipSuccess && count > 0;
}
