// A graph node type that was removed.
#include <hip/hip_runtime.h>
bool is_copy(hipGraphNodeType t) { return t == hipGraphNodeTypeMemcpy1D; }
