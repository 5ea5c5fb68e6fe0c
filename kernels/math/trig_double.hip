#include "../check.h"

// Arguments this large need the slow, exact reduction.
MAP(sine, double, double, sin(x))
MAP(cosine, double, double, cos(x))

int main() {
  const auto in = uniform<double>(-1e12, 1e12);
  expect_near("sin", evaluate(sine, in), 1e-15, [&](int i) { return sinl(in[i]); });
  expect_near("cos", evaluate(cosine, in), 1e-15, [&](int i) { return cosl(in[i]); });
}
