// Checks the layout of a small matrix. This part needs no GPU.
#include "blocks.h"

int rows_in(const int* offsets, int block) {
    return offsets[block + 1] - offsets[block];
}

int main() {
    const int offsets[] = {0, 2, 5};
    return rows_in(offsets, 1) == 3 ? 0 : 1;
}
