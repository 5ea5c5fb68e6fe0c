// Compile: hipcc -O3 --offload-arch=gfx90a -c.
// 5.7.1: builds.  6.4.3, 7.2.4: "not a valid operand".
// Cause: the assembler, which the pass that prints the code calls, no longer takes op_sel on v_dot4.
// https://github.com/llvm/llvm-project/issues/163647
#include <hip/hip_runtime.h>
__global__ void dot(int* v) {
  asm("v_dot4_i32_i8 %0, %1, %2, %0 op_sel:[0,0] op_sel_hi:[1,1]" : "+v"(v[0]) : "v"(v[1]), "v"(v[2]));
}
