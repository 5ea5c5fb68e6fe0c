#include "../check.h"

MAP(exponential, float, float, expf(x))
MAP(logarithm, float, float, logf(x))
MAP(power, float, float, powf(x, y))
MAP(root, float, float, sqrtf(x))

int main() {
  const auto in = uniform<float>(0.01, 9);
  expect_near("expf", evaluate(exponential, in), 1e-6, [&](int i) { return expl(in[i]); });
  expect_near("logf", evaluate(logarithm, in), 1e-6, [&](int i) { return logl(in[i]); });
  expect_near("powf", evaluate(power, in), 2e-6, [&](int i) { return powl(in[i], in[other(i)]); });
  expect_near("sqrtf", evaluate(root, in), 3e-7, [&](int i) { return sqrtl(in[i]); });
}
