#include "../check.h"

#include <hip/hip_fp8.h>

// E4M3 in its OCP form has a bias of 7, and its last code is NaN.
int main() {
  for (int code = 8; code < 127; code++) {
    const float value = std::ldexp(1 + code % 8 / 8.0f, code / 8 - 7);
    expect("float to fp8", __hip_cvt_float_to_fp8(value, __HIP_SATFINITE, __HIP_E4M3), code, code);
  }
  expect("saturation", __hip_cvt_float_to_fp8(1e9f, __HIP_SATFINITE, __HIP_E4M3), 126);
}
