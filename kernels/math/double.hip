#include "../check.h"

MAP(exponential, double, double, exp(x))
MAP(power, double, double, pow(x, y))
MAP(gamma_of, double, double, tgamma(x))
MAP(error_function, double, double, erf(x / 4))

int main() {
  const auto in = uniform<double>(0.01, 9);
  expect_near("exp", evaluate(exponential, in), 1e-15, [&](int i) { return expl(in[i]); });
  expect_near("pow", evaluate(power, in), 4e-15, [&](int i) { return powl(in[i], in[other(i)]); });
  expect_near("tgamma", evaluate(gamma_of, in), 1e-14, [&](int i) { return tgammal(in[i]); });
  expect_near("erf", evaluate(error_function, in), 4e-15, [&](int i) { return erfl(in[i] / 4); });
}
