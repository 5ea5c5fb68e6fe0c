#include "../check.h"

#include <hip/hip_complex.h>

int main() {
  const hipDoubleComplex a = make_hipDoubleComplex(1, 2), b = make_hipDoubleComplex(3, 4);
  const hipDoubleComplex product = hipCmul(a, b), quotient = hipCdiv(product, b);
  const std::vector<double> got = {hipCreal(product), hipCimag(product), hipCreal(quotient), hipCimag(quotient),
                                   hipCabs(b), hipCimag(hipConj(a))};
  const double wanted[] = {-5, 10, 1, 2, 5, -2};
  expect_near("complex functions", got, 1e-15, [&](int i) { return wanted[i]; });
}
