#include "../check.h"

#include <dlfcn.h>

// The library brings its own kernel, and is loaded and unloaded more than once.
int main() {
  const auto in = uniform<int>(-1000, 1000, BLOCK);
  Buffer<int> values(in);
  for (int round = 0; round < 3; round++) {
    void* library = dlopen("./libplugin.so", RTLD_NOW);
    void* triple = library ? dlsym(library, "triple_on_device") : nullptr;
    if (!triple) {
      puts(dlerror());
      return 1;
    }
    reinterpret_cast<void (*)(int*, int)>(triple)(values.data, BLOCK);
    finish_kernels();
    dlclose(library);
  }
  expect_each("the library's kernel", values.read(), [&](int i) { return 27 * in[i]; });
}
