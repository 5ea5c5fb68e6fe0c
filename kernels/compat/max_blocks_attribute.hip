// On the NVIDIA platform, early releases did not pass this attribute on to CUDA.
#include "../check.h"

int main() {
  int blocks = 0;
  CHECK(hipDeviceGetAttribute(&blocks, hipDeviceAttributeMaxBlocksPerMultiProcessor, 0));
  expect("a multiprocessor holds a block", blocks >= 1, true);
}
