// hipGetErrorString once gave the error's name. This follows the runtime, not the compiler.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>

int main() {
  const char* text = hipGetErrorString(hipErrorOutOfMemory);
  printf("expected hipErrorOutOfMemory, got %s\n", text);
  return strcmp(text, "hipErrorOutOfMemory") != 0;
}
