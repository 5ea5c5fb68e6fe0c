#include "../check.h"

#include <memory>

// Allocations of many sizes come and go, and none may disturb another that is alive.
int main() {
  std::vector<std::unique_ptr<Buffer<int>>> alive(32);
  std::vector<int> marks(alive.size());
  for (int round = 0; round < 2000; round++) {
    const int slot = scramble(round) % alive.size();
    if (alive[slot]) expect_each("a live allocation", alive[slot]->read(), [&](int) { return marks[slot]; });
    alive[slot].reset();
    alive[slot].reset(new Buffer<int>(1 + scramble(round + 7) % (1 << round % 19), marks[slot] = round));
  }
}
