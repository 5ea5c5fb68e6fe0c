#include "heat.h"

void run_steps(float* cells, int steps) {
  float next[CELLS];
  for (int step = 0; step < steps; step++) {
    diffuse(cells, next);
    hold_ends(next);
    for (int at = 0; at < CELLS; at++) cells[at] = next[at];
  }
}
