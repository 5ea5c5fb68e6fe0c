#include "heat.h"

void hold_ends(float* cells) {
  cells[0] = 0.0f;
  cells[CELLS - 1] = 0.0f;
}
