#include "../check.h"

int main() {
  const int4 four = make_int4(1, 2, 3, 4);
  int lanes[4];
  memcpy(lanes, &four, sizeof lanes);
  expect_each("int4's layout", std::vector<int>(lanes, lanes + 4), [](int i) { return i + 1; });
  const std::vector<size_t> sizes = {sizeof(char3), sizeof(float3), sizeof(float4), alignof(float4), sizeof(double2)};
  const size_t wanted[] = {3, 12, 16, 16, 16};
  expect_each("sizes and alignments", sizes, [&](int i) { return wanted[i]; });
}
