#!/bin/sh
# Stands in for hipcc on HIP's NVIDIA platform, and turns clang's spellings into nvcc's.
include=$(dirname "$0")/../include
language=
# shellcheck disable=SC2086 # The variables hold several flags each.
set -- "$@" ${HIPCC_COMPILE_FLAGS_APPEND:-}
for word; do
    shift
    case $word in
    --offload-arch=*) continue ;;
    -fgpu-rdc) word=-rdc=true ;;
    -f* | -W*) word=-Xcompiler=$word ;;
    *.hip | *.cpp | *.cc | *.cu) language=cu ;;
    esac
    set -- "$@" "$word"
done
exec nvcc -arch="$GPUBISECT_ARCH" -D__HIP_PLATFORM_NVIDIA__ -I "$include" -include "$include/cuda_compat.h" \
    -Wno-deprecated-declarations -Wno-deprecated-gpu-targets ${language:+-x "$language"} "$@" -lcuda
