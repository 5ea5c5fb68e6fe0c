#include "../check.h"

int main() {
  expect("the name of hipSuccess", strcmp(hipGetErrorName(hipSuccess), "hipSuccess"), 0);
  expect("the name of hipErrorInvalidValue", strcmp(hipGetErrorName(hipErrorInvalidValue), "hipErrorInvalidValue"), 0);
}
