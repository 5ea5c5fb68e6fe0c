// A double just above a tie rounds up. Going by way of float loses that, and rounds to even.
#include "../check.h"

#include <hip/hip_bf16.h>

int main() {
  volatile double above_tie = 1.0 + 1.0 / 256 + 1e-12;
  expect("double to bf16", __bfloat162float(__double2bfloat16(above_tie)), 1.0 + 1.0 / 128);
}
