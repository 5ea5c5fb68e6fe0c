#include "../check.h"

#include <hip/hip_complex.h>

int main() {
  const hipFloatComplex product = make_hipFloatComplex(1, 2) * make_hipFloatComplex(3, 4);
  if (product.x == -5 && product.y == 10) return 0;
  printf("expected -5+10i, got %g%+gi\n", product.x, product.y);
  return 1;
}
