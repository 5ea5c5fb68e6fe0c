/* Lets the runtimes of ROCm 5 start on AMD's emulator.
 *
 * Their request to create a queue has 88 bytes. The kernel driver fills the rest of today's 96 with
 * zeros, and the emulator refuses the short form. This library is preloaded in front of the emulator,
 * and does what the driver does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

enum { DRIVER = 'K', CREATE_QUEUE = 2, OLD_SIZE = 88, NEW_SIZE = 96 };

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);

  int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
  if (_IOC_TYPE(request) != DRIVER || _IOC_NR(request) != CREATE_QUEUE || _IOC_SIZE(request) != OLD_SIZE) {
    return next(file, request, argument);
  }
  unsigned long long widened[NEW_SIZE / 8] = {0};
  memcpy(widened, argument, OLD_SIZE);
  int result = next(file, _IOC(_IOC_DIR(request), DRIVER, CREATE_QUEUE, NEW_SIZE), widened);
  memcpy(argument, widened, OLD_SIZE);
  return result;
}
