#include "../check.h"

#include <hip/hip_fp16.h>

MAP(sum, float, float, __half2float(__hadd(__float2half(x), __float2half(y))))
MAP(product, float, float, __half2float(__hmul(__float2half(x), __float2half(y))))

int main() {
  const auto in = uniform<float>(0.5, 100);
  const auto half_of = [&](int i) { return narrowed(in[i], 11); };
  expect_each("__hadd", evaluate(sum, in), [&](int i) { return narrowed(half_of(i) + half_of(other(i)), 11); });
  expect_each("__hmul", evaluate(product, in), [&](int i) { return narrowed(half_of(i) * half_of(other(i)), 11); });
}
