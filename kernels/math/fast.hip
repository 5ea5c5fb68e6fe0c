#include "../check.h"

MAP(exponential, float, float, __expf(x))
MAP(sine, float, float, __sinf(x))
MAP(clamped, float, float, __saturatef(x))

int main() {
  const auto in = uniform<float>(-3, 3);
  expect_near("__expf", evaluate(exponential, in), 1e-4, [&](int i) { return expl(in[i]); });
  expect_near("__sinf", evaluate(sine, in), 1e-4, [&](int i) { return sinl(in[i]); });
  expect_each("__saturatef", evaluate(clamped, in), [&](int i) { return std::min(1.0f, std::max(0.0f, in[i])); });
}
