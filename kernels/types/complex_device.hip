#include "../check.h"

#include <hip/hip_complex.h>

MAP(real, double, double, hipCreal(hipCmul(make_hipDoubleComplex(x, y), make_hipDoubleComplex(3, -2))))
MAP(imaginary, double, double, hipCimag(hipCdiv(make_hipDoubleComplex(x, y), make_hipDoubleComplex(3, 4))))

int main() {
  const auto in = uniform<double>(-1, 1);
  expect_near("hipCmul", evaluate(real, in), 2e-15, [&](int i) { return 3.0L * in[i] + 2.0L * in[other(i)]; });
  expect_near("hipCdiv", evaluate(imaginary, in), 2e-15, [&](int i) { return (3.0L * in[other(i)] - 4.0L * in[i]) / 25; });
}
