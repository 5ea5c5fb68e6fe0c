#include "../check.h"

// Counting the mask's bits below a lane gives the lane's number.
MAP(lane, int, unsigned, __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)))

int main() {
  const int wave = device().warpSize;
  expect_each("mbcnt", evaluate(lane, std::vector<int>(N)), [&](int i) { return i % wave; });
}
