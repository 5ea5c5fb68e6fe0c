#include "../check.h"

#include <hip/hip_fp16.h>

MAP(low, float, float, __low2float(__hmul2(__floats2half2_rn(x, y), __floats2half2_rn(3, 5))))
MAP(high, float, float, __high2float(__hmul2(__floats2half2_rn(x, y), __floats2half2_rn(3, 5))))

int main() {
  const auto in = uniform<float>(0.5, 100);
  expect_each("the low half", evaluate(low, in), [&](int i) { return narrowed(3 * narrowed(in[i], 11), 11); });
  expect_each("the high half", evaluate(high, in), [&](int i) { return narrowed(5 * narrowed(in[other(i)], 11), 11); });
}
