#include "../check.h"

#include <hip/hip_bf16.h>

int main() {
  const auto in = uniform<float>(-1e30, 1e30);
  std::vector<float> got;
  for (float value : in) got.push_back(__bfloat162float(__float2bfloat16(value)));
  expect_each("float to bf16 and back", got, [&](int i) { return narrowed(in[i], 8); });
}
