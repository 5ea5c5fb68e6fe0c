#include "heat.h"

float total(const float* cells) {
  float sum = 0.0f;
  for (int at = 0; at < CELLS; at++) sum += cells[at];
  return sum;
}
