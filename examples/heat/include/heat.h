// A rod whose heat spreads, step by step, between two buffers that take turns.
#ifndef HEAT_H
#define HEAT_H

constexpr int CELLS = 64;

struct Options {
  bool on_device = false;
  int steps = 9;
};

Options read_options(int argc, char** argv);
void fill(float* cells);
void hold_ends(float* cells);
void diffuse(const float* from, float* to);
void run_steps(float* cells, int steps);
float total(const float* cells);
bool is_smooth(const float* cells);
void print_summary(int steps, float heat);
bool has_device();

// Whether a cursor that was pointed at one buffer and then at another follows to the second.
bool cursor_follows(bool on_device);

#endif
