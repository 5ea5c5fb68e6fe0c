#include "../check.h"

MAP(sine, float, float, sinf(x))
MAP(cosine, float, float, cosf(x))
MAP(angle, float, float, atan2f(x, y))

int main() {
  const auto in = uniform<float>(-1000, 1000);
  expect_near("sinf", evaluate(sine, in), 1e-6, [&](int i) { return sinl(in[i]); });
  expect_near("cosf", evaluate(cosine, in), 1e-6, [&](int i) { return cosl(in[i]); });
  expect_near("atan2f", evaluate(angle, in), 1e-6, [&](int i) { return atan2l(in[i], in[other(i)]); });
}
