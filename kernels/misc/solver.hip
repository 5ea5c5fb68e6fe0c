#include "../check.h"

// Each thread solves a dense system by elimination, fully unrolled, which spills registers.
const int SIZE = 12;

__host__ __device__ double coefficient(int system, int row, int column) {
  return (row == column ? 20 : 0) + (system * 7 + row * 13 + column * 29) % 17 / 17.0;
}
__global__ void solve(double* values) {
  const int system = blockIdx.x * blockDim.x + threadIdx.x;
  double a[SIZE][SIZE], *b = values + system * SIZE;
#pragma unroll
  for (int at = 0; at < SIZE * SIZE; at++) a[at / SIZE][at % SIZE] = coefficient(system, at / SIZE, at % SIZE);
#pragma unroll
  for (int pivot = 0; pivot < SIZE; pivot++) {
#pragma unroll
    for (int row = 0; row < SIZE; row++) {
      if (row == pivot) continue;
      const double factor = a[row][pivot] / a[pivot][pivot];
#pragma unroll
      for (int column = pivot + 1; column < SIZE; column++) a[row][column] -= factor * a[pivot][column];
      b[row] -= factor * b[pivot];
    }
  }
#pragma unroll
  for (int row = 0; row < SIZE; row++) b[row] /= a[row][row];
}

int main() {
  // The host starts from the solution, and only multiplies.
  const auto solution = uniform<double>(-1, 1, N * SIZE);
  std::vector<double> right(N * SIZE);
  for (int i = 0; i < N * SIZE; i++) {
    for (int column = 0; column < SIZE; column++) {
      right[i] += coefficient(i / SIZE, i % SIZE, column) * solution[i - i % SIZE + column];
    }
  }
  Buffer<double> values(right);
  solve<<<N / BLOCK, BLOCK>>>(values.data);
  expect_near("the solution", values.read(), 1e-13, [&](int i) { return solution[i]; });
}
