// A block-diagonal matrix, as a preconditioner keeps it. Two lanes of a wave work on each block.
#pragma once

// Copies the block that lies between two row offsets. All pointers are to the device's memory.
void copy_block(const float* from, const int* offsets, float* to);

// The number of rows in a block.
int rows_in(const int* offsets, int block);
