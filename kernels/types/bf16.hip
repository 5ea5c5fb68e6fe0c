#include "../check.h"

#include <hip/hip_bf16.h>

MAP(round_trip, float, float, __bfloat162float(__float2bfloat16(x)))
MAP(product, float, float, __bfloat162float(__hmul(__float2bfloat16(x), __float2bfloat16(y))))

int main() {
  const auto in = uniform<float>(0.5, 1e6);
  const auto bf16_of = [&](int i) { return narrowed(in[i], 8); };
  expect_each("float to bf16 and back", evaluate(round_trip, in), bf16_of);
  expect_each("__hmul", evaluate(product, in), [&](int i) { return narrowed(bf16_of(i) * bf16_of(other(i)), 8); });
}
