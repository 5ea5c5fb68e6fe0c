#include <cstdio>

#include "heat.h"

int main(int argc, char** argv) {
  Options options = read_options(argc, argv);
  if (options.on_device && !has_device()) return 77;

  float cells[CELLS];
  fill(cells);
  run_steps(cells, options.steps);
  print_summary(options.steps, total(cells));

  if (!is_smooth(cells)) {
    std::puts("the heat did not spread");
    return 1;
  }
  if (!cursor_follows(options.on_device)) {
    std::puts("the cursor stayed on the old buffer");
    return 1;
  }
  return 0;
}
