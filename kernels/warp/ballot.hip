#include "../check.h"

// Each lane sees one bit for every lane of its wave.
MAP(vote, int, u64, __ballot(x))

int main() {
  const int wave = device().warpSize;
  const auto in = conditions(wave);
  expect_each("__ballot", evaluate(vote, in), [&](int i) {
    u64 mask = 0;
    for (int lane = 0; lane < wave; lane++) mask |= u64(in[i - i % wave + lane]) << lane;
    return mask;
  });
}
