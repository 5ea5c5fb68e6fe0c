#include "heat.h"

void fill(float* cells) {
  for (int at = 0; at < CELLS; at++) cells[at] = at == CELLS / 2 ? 100.0f : 0.0f;
}
