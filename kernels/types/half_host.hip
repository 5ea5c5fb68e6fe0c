#include "../check.h"

#include <hip/hip_fp16.h>

int main() {
  const auto in = uniform<float>(0.001, 60000);
  std::vector<float> got;
  for (float value : in) got.push_back(__half2float(__float2half(value)));
  expect_each("float to half and back", got, [&](int i) { return narrowed(in[i], 11); });
}
