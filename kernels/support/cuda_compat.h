// Lets the NVIDIA headers of HIP 5 parse against CUDA 12 and 13. It is forced into every file.
// Only calls that CUDA removed or changed are replaced, and they return "not supported".
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>
#include <cuda_profiler_api.h>
#include <cuda_fp16.h>
#include <hip/hip_version.h>
#define GB_NS cudaErrorNotSupported
#if CUDART_VERSION >= 12000 && HIP_VERSION < 50700000
template <class T, int D = 1, enum cudaTextureReadMode M = cudaReadModeElementType> struct texture {};
#define cudaBindTexture(...) GB_NS
#define cudaBindTexture2D(...) GB_NS
#define cudaBindTextureToArray(...) GB_NS
#define cudaUnbindTexture(...) GB_NS
#define cudaGetTextureAlignmentOffset(...) GB_NS
#endif
#if CUDART_VERSION >= 13000
struct gb_prop : cudaDeviceProp { int clockRate = 0, memoryClockRate = 0, computeMode = 0, cooperativeMultiDeviceLaunch = 0, kernelExecTimeoutEnabled = 0; };
#define cudaDeviceProp gb_prop
#define cudaDevAttrCooperativeMultiDeviceLaunch ((cudaDeviceAttr)96)
#undef cuCtxCreate
#define cuCtxCreate(c, f, d) cuCtxCreate_v4(c, nullptr, f, d)
#define cuStreamGetCaptureInfo_v2(...) CUDA_ERROR_NOT_SUPPORTED
#define cudaStreamGetCaptureInfo_v2(...) GB_NS
#define cudaMemAdvise(...) GB_NS
#define cudaMemPrefetchAsync(...) GB_NS
#define cudaLaunchCooperativeKernelMultiDevice(...) GB_NS
#define cudaGraphAddDependencies(...) GB_NS
#define cudaGraphRemoveDependencies(...) GB_NS
#define cudaGraphGetEdges(...) GB_NS
#define cudaGraphNodeGetDependencies(...) GB_NS
#define cudaGraphNodeGetDependentNodes(...) GB_NS
#define cudaStreamUpdateCaptureDependencies(...) GB_NS
#endif
// HIP maps the shuffles to their `_sync` forms and leaves out the votes.
#define __ballot(predicate) __ballot_sync(0xffffffffu, predicate)
#define __any(predicate) __any_sync(0xffffffffu, predicate)
#define __all(predicate) __all_sync(0xffffffffu, predicate)
