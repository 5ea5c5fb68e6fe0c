#include "../check.h"

// With one rounding, this is the part of the product that a float cannot hold.
MAP(residue, float, float, fmaf(x, y, -float(double(x) * y)))

int main() {
  const auto in = uniform<float>(1, 2);
  expect_each("fmaf", evaluate(residue, in), [&](int i) {
    const double product = double(in[i]) * in[other(i)];
    return product - narrowed(product, 24);
  });
}
