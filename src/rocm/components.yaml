# ROCm's own components. A file belongs to the first component that has a glob for it, and a star
# also matches a slash. The first era that fits the newer release says where the sources are.
# `tried` marks the sources on which the recipe has really been run.

- name: device-libs
  files: ["*amdgcn/bitcode/*"]
  eras:
    - rocm: ">=6.1"
      repository: [https://github.com/ROCm/llvm-project]
      large: true
      build: &device-libs |
        # The bitcode goes where this install has its own, which has moved between releases.
        bitcode=${HIP_DEVICE_LIB_PATH:-$ROCM_PATH/amdgcn/bitcode}
        bitcode=$GPUBISECT_PREFIX/${bitcode#"$ROCM_PATH"/}
        llvm=$(dirname "$(dirname "$(hipcc -print-prog-name=llvm-link)")")
        cmake -S "$([ -d amd/device-libs ] && echo amd/device-libs || echo .)" -B build \
            -DCMAKE_PREFIX_PATH="$llvm" -DCMAKE_INSTALL_PREFIX="$PWD/build/installed" &&
            cmake --build build --parallel "$(nproc)" --target install &&
            mkdir -p "$bitcode" && find build/installed -name '*.bc' -exec cp {} "$bitcode" ';'
    - repository: [https://github.com/ROCm/ROCm-Device-Libs]
      build: *device-libs
      tried: true

- name: compiler
  files: [llvm, lib/llvm*, lib64/rocm/llvm, bin/hipcc*, bin/hipvars.pm, bin/amdclang*, bin/amdlld, bin/clang*, hip/bin/hipcc*]
  eras:
    - repository: [https://github.com/ROCm/llvm-project]
      large: true
      build: |
        # LLVM goes where this install has its own, and its defaults are those of AMD's builds.
        [ -d "$ROCM_PATH/lib/llvm" ] && llvm=lib/llvm || llvm=llvm
        cmake -S llvm -B build -DCMAKE_BUILD_TYPE="${CMAKE_BUILD_TYPE:-Release}" -DLLVM_TARGETS_TO_BUILD='AMDGPU;Native' \
            -DLLVM_ENABLE_PROJECTS='clang;lld' -DLLVM_ENABLE_RUNTIMES=compiler-rt \
            -DCLANG_DEFAULT_LINKER=lld -DCLANG_DEFAULT_RTLIB=compiler-rt -DCLANG_DEFAULT_UNWINDLIB=libgcc \
            -DCLANG_ENABLE_AMDCLANG=ON -DCMAKE_INSTALL_PREFIX="$GPUBISECT_PREFIX/$llvm" &&
            cmake --build build --parallel "$(nproc)" --target install &&
            cd "$GPUBISECT_PREFIX" && mkdir bin && { [ -e llvm ] || ln -s lib/llvm llvm; } || exit
        for program in amdclang amdclang++ amdlld; do
            [ ! -e $llvm/bin/$program ] || ln -s ../$llvm/bin/$program bin
        done

- name: hsa
  files: ["*libhsa-runtime64*", "*libhsakmt*"]
  eras:
    - rocm: ">=7.1"
      repository: [https://github.com/ROCm/rocm-systems]
      build: &hsa |
        for source in projects/rocr-runtime . src; do [ -e $source/CMakeLists.txt ] && break; done
        cmake -S $source -B build -DCMAKE_BUILD_TYPE="${CMAKE_BUILD_TYPE:-Release}" -DCMAKE_PREFIX_PATH="$ROCM_PATH/llvm;$ROCM_PATH" \
            -DCMAKE_INSTALL_PREFIX="$GPUBISECT_PREFIX" -DCMAKE_INSTALL_LIBDIR=lib &&
            cmake --build build --parallel "$(nproc)" --target install
    - repository: [https://github.com/ROCm/ROCR-Runtime]
      build: *hsa

- name: comgr
  files: ["*libamd_comgr*"]
  eras:
    - rocm: ">=6.1"
      repository: [https://github.com/ROCm/llvm-project]
      large: true
      build: &comgr |
        cmake -S "$([ -d amd/comgr ] && echo amd/comgr || echo lib/comgr)" -B build -DCMAKE_BUILD_TYPE="${CMAKE_BUILD_TYPE:-Release}" \
            -DBUILD_TESTING=OFF -DCMAKE_PREFIX_PATH="$ROCM_PATH/llvm;$ROCM_PATH" \
            -DCMAKE_INSTALL_PREFIX="$GPUBISECT_PREFIX" -DCMAKE_INSTALL_LIBDIR=lib &&
            cmake --build build --parallel "$(nproc)" --target install
    - repository: [https://github.com/ROCm/ROCm-CompilerSupport]
      build: *comgr

- name: runtime
  files: ["*libamdhip64*"]
  eras:
    - rocm: ">=7.1"
      repository: [https://github.com/ROCm/rocm-systems]
      build: &clr |
        [ "$GPUBISECT_COMPONENT" = hiprtc ] && library=hiprtc || library=amdhip64
        # TheRock's libraries keep their kernels in archives, which only a runtime with kpack reads.
        [ -e "$ROCM_PATH/lib/librocm_kpack.so" ] && kpack=ON || kpack=OFF
        # Without HIP_CATCH_TEST, ROCm 5 spends minutes on setting up its older tests.
        clr=$PWD hip=$GPUBISECT_COMPANION
        [ -d projects/clr ] && clr=$PWD/projects/clr hip=$PWD/projects/hip
        cmake -S "$clr" -B build -DCMAKE_BUILD_TYPE="${CMAKE_BUILD_TYPE:-Release}" -DCLR_BUILD_HIP=ON -DHIP_PLATFORM=amd \
            -DHIP_COMMON_DIR="$hip" -DHIPCC_BIN_DIR="$ROCM_PATH/bin" -D__HIP_ENABLE_PCH=OFF -DUSE_PROF_API=OFF \
            -DHIP_CATCH_TEST=1 -DROCM_KPACK_ENABLED=$kpack -DCMAKE_PREFIX_PATH="$ROCM_PATH" &&
            cmake --build build --parallel "$(nproc)" --target $library &&
            mkdir "$GPUBISECT_PREFIX/lib" && cp -a build/hipamd/lib/lib$library.so* "$GPUBISECT_PREFIX/lib"
    - repository: [https://github.com/ROCm/clr, https://github.com/ROCm/HIP]
      build: *clr
      tried: true

- name: hiprtc
  files: ["*libhiprtc*"]
  eras:
    - rocm: ">=7.1"
      repository: [https://github.com/ROCm/rocm-systems]
      build: *clr
    - repository: [https://github.com/ROCm/clr, https://github.com/ROCm/HIP]
      build: *clr

- name: headers
  files: [include, hip/include]
  eras:
    - rocm: ">=7.1"
      repository: [https://github.com/ROCm/rocm-systems]
    - repository: [https://github.com/ROCm/clr, https://github.com/ROCm/HIP]

# Any other library of ROCm's is a component too, with its folder under `lib`. These also load kernels or tuning
# data from elsewhere, or have files under other names. TheRock keeps the kernels of all its BLAS libraries in
# one archive, so that goes with the first of them.

- name: rocblas
  is_library: true
  files: ["*librocblas.*", "lib*/rocblas", rocblas/lib, share/rocblas, "*.kpack/blas_lib*"]

- name: hipblaslt
  is_library: true
  files: ["*libhipblaslt.*", "lib*/hipblaslt", share/hipblaslt]

- name: rocfft
  is_library: true
  files: ["*librocfft.*", "*librocfft-device*", "lib*/rocfft", "*rocfft_kernel_cache.db", "*rocfft_rtc_helper", "*.kpack/fft_lib*"]

- name: miopen
  is_library: true
  files: ["*libMIOpen.*", "*share/miopen", "*.kpack/miopen_lib*"]

- name: rccl
  is_library: true
  files: ["*librccl.*", share/rccl, "lib*/msccl-algorithms", "*.kpack/rccl_lib*"]
