#include "../check.h"

__host__ __device__ unsigned selector(int i) { return (i * 2654435761u >> 8) & 0x7777; }
MAP(permute, unsigned, unsigned, __byte_perm(x, y, selector(i)))

int main() {
  const auto in = bit_patterns<unsigned>();
  expect_each("__byte_perm", evaluate(permute, in), [&](int i) {
    const u64 bytes = u64(in[other(i)]) << 32 | in[i];
    unsigned result = 0;
    for (int at = 0; at < 4; at++) result |= unsigned(bytes >> 8 * (selector(i) >> 4 * at & 7) & 0xff) << 8 * at;
    return result;
  });
}
