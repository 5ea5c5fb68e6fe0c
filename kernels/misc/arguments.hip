#include "../check.h"

// Arguments of mixed sizes must keep their alignment.
struct Mixed {
  char letter;
  double real;
  short values[5];
};
__global__ void unpack(char first, Mixed mixed, u64 wide, float last, double* out) {
  const double parts[] = {double(first), double(mixed.letter), mixed.real, double(mixed.values[4]), double(wide), last};
  out[threadIdx.x] = parts[threadIdx.x];
}

int main() {
  Buffer<double> out(6);
  unpack<<<1, 6>>>(1, Mixed{2, 3, {0, 0, 0, 0, 4}}, 5, 6, out.data);
  expect_each("an argument", out.read(), [](int i) { return i + 1; });
}
