// hipcc once compiled as C++11 unless told otherwise. This follows the compiler, not the runtime.
#include <hip/hip_runtime.h>

#include <cstdio>

int main() {
  int version = 0;
  if (hipRuntimeGetVersion(&version) != hipSuccess) return 77;
  printf("expected C++11 by default, got C++%ld\n", __cplusplus / 100 % 100);
  return __cplusplus != 201103L;
}
