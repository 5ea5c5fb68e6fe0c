// Code that got <bitset> by way of the cooperative groups header.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
int popcount32(unsigned m) { return (int)std::bitset<32>(m).count(); }
