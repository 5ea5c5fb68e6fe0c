// What the kernel tests share. It is C++11, which is the default of ROCm 5.2.
// A test exits 1 at its first mismatch, and its last line says what that was.
#pragma once
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <vector>

typedef unsigned long long u64;

// A multiple of both wave sizes.
const int BLOCK = 256;
const int N = 16 * BLOCK;

#define CHECK(call) check_hip(call, #call)

inline void check_hip(hipError_t error, const char* call) {
  if (error == hipSuccess) return;
  printf("HIP error: %s, from %s\n", hipGetErrorString(error), call);
  exit(1);
}

inline void finish_kernels() {
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
}

inline hipDeviceProp_t device() {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  return properties;
}

template <class T>
struct Buffer {
  T* data;
  size_t size;

  explicit Buffer(const std::vector<T>& values) : size(values.size()) {
    CHECK(hipMalloc(&data, size * sizeof(T)));
    CHECK(hipMemcpy(data, values.data(), size * sizeof(T), hipMemcpyHostToDevice));
  }
  explicit Buffer(size_t count, T value = T()) : Buffer(std::vector<T>(count, value)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { (void)hipFree(data); }

  std::vector<T> read() const {
    finish_kernels();
    std::vector<T> values(size);
    CHECK(hipMemcpy(values.data(), data, size * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
};

template <class A, class B>
void mismatch(const char* what, long at, A wanted, B got) {
  std::ostringstream line;
  line.precision(17);
  line << what;
  if (at >= 0) line << " at index " << at;
  line << ": expected " << +wanted << ", got " << +got;
  puts(line.str().c_str());
  exit(1);
}

template <class A, class B>
void expect(const char* what, A got, B wanted, long at = -1) {
  if (!(got == static_cast<A>(wanted))) mismatch(what, at, wanted, got);
}

// `wanted(i)` is the host's own answer for element i.
template <class T, class Reference>
void expect_each(const char* what, const std::vector<T>& got, Reference wanted) {
  for (size_t i = 0; i < got.size(); i++) expect(what, got[i], wanted(i), i);
}

// The tolerance is relative above 1, and absolute below.
template <class T, class Reference>
void expect_near(const char* what, const std::vector<T>& got, double tolerance, Reference wanted) {
  for (size_t i = 0; i < got.size(); i++) {
    const long double exact = wanted(i);
    if (!(std::fabs(got[i] - exact) <= tolerance * std::max(1.0L, std::fabs(exact)))) mismatch(what, i, exact, got[i]);
  }
}

// The same values on every machine (SplitMix64).
inline u64 scramble(u64 x) {
  x = (x + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

// Zero, all ones, each single bit, then patterns of every length.
template <class T>
std::vector<T> bit_patterns(int count = N) {
  const int width = 8 * sizeof(T);
  std::vector<T> values(count);
  for (int i = 0; i < count; i++) {
    values[i] = i < 2 ? T(-i) : i < 2 + width ? T(1ull << (i - 2)) : T(scramble(i) >> (i % 3 ? 0 : i % 64));
  }
  return values;
}

template <class T>
std::vector<T> uniform(double low, double high, int count = N) {
  std::vector<T> values(count);
  for (int i = 0; i < count; i++) values[i] = T(low + (high - low) * std::ldexp(double(scramble(i) >> 11), -53));
  return values;
}

// The position of element i's second operand.
__host__ __device__ inline int other(int i) { return (7 * i + 3) % N; }

// A kernel that stores `expression` for each of N elements: `x` is the element, `y` another, `i` its index.
#define MAP(name, In, Out, ...)                               \
  __global__ void name(const In* in, Out* out) {              \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;      \
    const In x = in[i], y = in[other(i)];                     \
    (void)x, (void)y;                                         \
    out[i] = (__VA_ARGS__);                                   \
  }

template <class In, class Out>
std::vector<Out> evaluate(void (*kernel)(const In*, Out*), const std::vector<In>& values) {
  Buffer<In> in(values);
  Buffer<Out> out(values.size());
  kernel<<<values.size() / BLOCK, BLOCK>>>(in.data, out.data);
  return out.read();
}

// Conditions in stretches of `span`: all false, all true, one true, one false, and mixed.
inline std::vector<int> conditions(int span) {
  std::vector<int> values(N);
  for (int i = 0; i < N; i++) {
    const int stretch = i / span;
    const bool chosen = i % span == int(scramble(stretch) % span);
    const bool sorts[] = {false, true, chosen, !chosen, scramble(i) % 2 == 0};
    values[i] = sorts[stretch % 5];
  }
  return values;
}

// How many conditions hold in the stretch of `span` that has element i.
inline int count_true(const std::vector<int>& values, int i, int span) {
  return std::count(values.begin() + i / span * span, values.begin() + (i / span + 1) * span, 1);
}

// The nearest number with `bits` significant bits, ties to even: what a narrower type holds.
inline double narrowed(double value, int bits) {
  int exponent;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}
