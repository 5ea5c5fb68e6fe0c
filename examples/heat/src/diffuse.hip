#include "heat.h"

void diffuse(const float* from, float* to) {
  for (int at = 1; at < CELLS - 1; at++) to[at] = 0.5f * from[at] + 0.25f * (from[at - 1] + from[at + 1]);
}
