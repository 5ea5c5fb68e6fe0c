// Logs each kernel launch on HIP's NVIDIA platform in the words of AMD's runtime, so that one reader serves both.
// CUDA loads it through CUDA_INJECTION64_PATH. With CUDA_LAUNCH_BLOCKING, a launch returns once its kernel has ended.
#include <cupti.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static FILE* log_file;

static void log_line(const char* words, const char* subject) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long long micros = now.tv_sec * 1000000LL + now.tv_nsec / 1000;
  fprintf(log_file, ": %lld us: [tid:%lx] %s%s\n", micros, (unsigned long)pthread_self(), words, subject);
}

static void CUPTIAPI on_launch(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const CUpti_CallbackData* call = data;
  if (call->callbackSite == CUPTI_API_ENTER) {
    log_line("ShaderName : ", call->symbolName ? call->symbolName : "an unnamed kernel");
  } else {
    const CUresult result = *(const CUresult*)call->functionReturnValue;
    log_line("launch: Returned ", result == CUDA_SUCCESS ? "hipSuccess" : "hipErrorLaunchFailure");
  }
}

int InitializeInjection(void) {
  const char* stem = getenv("AMD_LOG_LEVEL_FILE");
  char path[4096];
  if (!stem) return 1;
  snprintf(path, sizeof path, "%s_%d", stem, (int)getpid());
  log_file = fopen(path, "a");
  CUpti_SubscriberHandle subscriber;
  if (!log_file || cuptiSubscribe(&subscriber, on_launch, NULL) != CUPTI_SUCCESS) return 1;
  setvbuf(log_file, NULL, _IOLBF, 0);
  const CUpti_CallbackId launches[] = {
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
      CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
      CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
  };
  for (size_t at = 0; at < sizeof launches / sizeof *launches; at++) {
    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launches[at]);
  }
  return 1;
}
