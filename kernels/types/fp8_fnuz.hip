#include "../check.h"

#include <hip/hip_fp8.h>

// E4M3 in its FNUZ form has a bias of 8. Each normal number must get its own code.
int main() {
  for (int code = 8; code < 128; code++) {
    const float value = std::ldexp(1 + code % 8 / 8.0f, code / 8 - 8);
    expect("float to fp8", __hip_cvt_float_to_fp8(value, __HIP_SATFINITE, __HIP_E4M3_FNUZ), code, code);
  }
  expect("saturation", __hip_cvt_float_to_fp8(1e9f, __HIP_SATFINITE, __HIP_E4M3_FNUZ), 127);
}
