// Kernels whose registers, scratch and spills differ between compilers.
#include <hip/hip_runtime.h>
#include <cassert>
#define K extern "C" __global__ void
K saxpy(float* y, const float* x, float a) { int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] += a * x[i]; }
K lds_sum(float* o) { __shared__ float s[256]; int t = threadIdx.x; s[t] = o[t];
  for (int d = 128; d; d /= 2) { __syncthreads(); if (t < d) s[t] += s[t + d]; } if (!t) o[0] = s[0]; }
template <int N> __device__ void table(float* o, const int* ix) { float a[N]; int t = threadIdx.x;
  for (int i = 0; i < N; i++) a[i] = o[i * 64 + t];
  a[ix[t] % N] += 1.f; o[t] = a[ix[t + 64] % N]; }
K table16(float* o, const int* ix) { table<16>(o, ix); }
K table24(float* o, const int* ix) { table<24>(o, ix); }
K table32(float* o, const int* ix) { table<32>(o, ix); }
K table64(float* o, const int* ix) { table<64>(o, ix); }
K dmath(double* o) { double x = o[threadIdx.x]; o[threadIdx.x] = sin(x) + pow(x, o[0]) + tgamma(x); }
K with_printf(int* o) { printf("%d\n", o[0]); }
K with_assert(int* o) { assert(o[0] > 0); o[1] = 1; }
K with_malloc(int** o) { o[threadIdx.x] = (int*)malloc(64); }
__device__ __attribute__((noinline)) float helper(float x) { return x * x + 1.f; }
K calls_noinline(float* o) { o[threadIdx.x] = helper(o[threadIdx.x]); }
__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
K recursive(int* o) { o[0] = fib(o[1]); }
template <int N> __device__ void tile(float* c, const float* a, const float* b, int n) { float acc[N][N] = {}; int t = threadIdx.x;
  for (int k = 0; k < n; k++) {
#pragma unroll
    for (int i = 0; i < N; i++)
#pragma unroll
      for (int j = 0; j < N; j++) acc[i][j] += a[k * 999 + t * N + i] * b[k * 777 + t * N + j]; }
#pragma unroll
  for (int i = 0; i < N * N; i++) c[i * 1024 + t] = acc[i / N][i % N]; }
K tile8(float* c, const float* a, const float* b, int n) { tile<8>(c, a, b, n); }
K tile10(float* c, const float* a, const float* b, int n) { tile<10>(c, a, b, n); }
K tile11(float* c, const float* a, const float* b, int n) { tile<11>(c, a, b, n); }
