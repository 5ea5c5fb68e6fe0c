#include <cstdio>

#include "heat.h"

void print_summary(int steps, float heat) { std::printf("heat after %d steps: %.1f\n", steps, heat); }
