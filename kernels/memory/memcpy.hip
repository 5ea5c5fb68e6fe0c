#include "../check.h"

// To the device, within it between odd addresses, and back.
int main() {
  const auto bytes = bit_patterns<unsigned char>(1000003);
  Buffer<unsigned char> from(bytes), to(bytes.size());
  CHECK(hipMemcpy(to.data + 3, from.data + 1, bytes.size() - 8, hipMemcpyDeviceToDevice));
  expect_each("hipMemcpy", to.read(), [&](size_t i) { return i < 3 || i >= bytes.size() - 5 ? 0 : bytes[i - 2]; });
}
