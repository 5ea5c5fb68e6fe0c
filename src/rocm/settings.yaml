# Variables of ROCm that turn off one of its mechanisms, or choose another. The keys are those of a suite's
# `settings:`. `rocm` begins at the first release that reads the variable, or in which this value is not the default.
# Variables that only make the GPU wait are not here, since they cure nothing.

HSA_ENABLE_SDMA:
  value: 0
  component: hsa
  source: &rocr https://rocm.docs.amd.com/projects/ROCR-Runtime/en/latest/api-reference/environment_variables.html
HSA_ENABLE_PEER_SDMA: {value: 0, component: hsa, rocm: ">=5.7", source: *rocr}
HSA_NO_SCRATCH_RECLAIM: {value: 1, component: hsa, source: *rocr}
HSA_DISABLE_FRAGMENT_ALLOCATOR:
  value: 1
  component: hsa
  source: &hsa-flags runtime/hsa-runtime/core/util/flag.h in ROCm/ROCR-Runtime
HSA_ENABLE_INTERRUPT: {value: 0, component: hsa, source: *hsa-flags}
HSA_ENABLE_SDMA_GANG: {value: 0, component: hsa, rocm: ">=6.0", source: *hsa-flags}
HSA_ENABLE_SCRATCH_ASYNC_RECLAIM: {value: 0, component: hsa, rocm: ">=6.1", source: *hsa-flags}
HSA_USE_SVM: {value: 0, component: hsa, source: libhsakmt/src/openclose.c in ROCm/ROCR-Runtime}

GPU_MAX_HW_QUEUES:
  value: 1
  component: runtime
  source: &hip docs/how-to/debugging.rst in ROCm/HIP
AMD_DIRECT_DISPATCH: {value: 0, component: runtime, source: *hip}
HIP_HOST_COHERENT: {value: 1, component: runtime, source: *hip}
HIP_FORCE_DEV_KERNARG:
  value: 0
  component: runtime
  rocm: ">=6.1"
  source: &clr-flags rocclr/utils/flags.hpp in ROCm/clr
AMD_OPT_FLUSH: {value: 0, component: runtime, source: *clr-flags}
HIP_MEM_POOL_USE_VM: {value: 0, component: runtime, rocm: ">=6.2", source: *clr-flags}
DEBUG_CLR_GRAPH_PACKET_CAPTURE: {value: 0, component: runtime, rocm: ">=6.2, <7.2", source: *clr-flags}

ROCBLAS_USE_HIPBLASLT:
  value: 0
  component: rocblas
  source: https://rocm.docs.amd.com/projects/rocBLAS/en/latest/reference/env-variables.html
TENSILE_SOLUTION_SELECTION_METHOD:
  value: 2
  component: hipblaslt
  source: https://rocm.docs.amd.com/projects/hipBLASLt/en/develop/reference/env-variables.html

MIOPEN_DEBUG_CONV_WINOGRAD:
  value: 0
  component: miopen
  source: &miopen the reference of environment variables in MIOpen's manual
MIOPEN_DEBUG_CONV_IMPLICIT_GEMM: {value: 0, component: miopen, source: *miopen}
MIOPEN_DEBUG_CONV_FFT: {value: 0, component: miopen, source: *miopen}

RCCL_MSCCL_ENABLE: {value: 0, component: rccl, rocm: ">=5.7", source: &rccl README.md in ROCm/rccl}
RCCL_MSCCLPP_ENABLE: {value: 0, component: rccl, source: *rccl}
NCCL_P2P_DISABLE: {value: 1, component: rccl, source: src/graph/paths.cc in ROCm/rccl}
