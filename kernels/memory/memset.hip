#include "../check.h"

int main() {
  Buffer<unsigned char> bytes(70001, 1);
  CHECK(hipMemset(bytes.data + 5, 0xab, 69990));
  expect_each("hipMemset", bytes.read(), [](int i) { return i >= 5 && i < 69995 ? 0xab : 1; });
}
