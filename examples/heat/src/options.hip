#include <cstring>

#include "heat.h"

Options read_options(int argc, char** argv) {
  Options options;
  options.on_device = argc > 1 && std::strcmp(argv[1], "device") == 0;
  return options;
}
