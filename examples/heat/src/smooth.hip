#include "heat.h"

bool is_smooth(const float* cells) {
  for (int at = 1; at < CELLS; at++) {
    float step = cells[at] - cells[at - 1];
    if (step > 10.0f || step < -10.0f) return false;
  }
  return true;
}
