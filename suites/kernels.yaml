# Device functions, each checked against the host's own answer.
# Level 0 is a quick set, level 1 the rest, and level 2 adds the slow ones.
# The emulator's faults are those of rocjitsu 0.2.0.
name: kernels
source: ..
timeout: 2m
precompile: ../kernels/check.h

definitions:
  - &quick [0, 1, 2]
  - &usual [1, 2]

tests:
  Unit_ballot:
    kernel: ../kernels/warp/ballot.hip
    tags: [warp]
    level: *quick
  Unit_Warp_Vote_Any_Positive_Basic:
    kernel: ../kernels/warp/any.hip
    tags: [warp]
    level: *usual
  Unit_Warp_Vote_All_Positive_Basic:
    kernel: ../kernels/warp/all.hip
    tags: [warp]
    level: *usual
  Unit_Warp_Shfl_Positive_Basic:
    kernel: ../kernels/warp/shfl.hip
    tags: [warp]
    level: *quick
  Unit_Warp_Shfl_XOR_Positive_Basic:
    kernel: ../kernels/warp/shfl_xor.hip
    tags: [warp]
    level: *usual
  Unit_Warp_Shfl_Up_Positive_Basic:
    kernel: ../kernels/warp/shfl_up.hip
    tags: [warp]
    level: *usual
  Unit_Warp_Shfl_Down_Positive_Basic:
    kernel: ../kernels/warp/shfl_down.hip
    tags: [warp]
    level: *usual
  Unit_subgroup_scan:
    kernel: ../kernels/warp/scan.hip
    tags: [warp]
    level: *usual
  Unit_mbcnt:
    kernel: ../kernels/warp/lane_id.hip
    tags: [warp]
    level: *usual
    unsupported: [nvidia_linux]
  Unit_clz:
    kernel: ../kernels/bitops/clz.hip
    tags: [bitops]
    level: *quick
    # The emulator ignores the clamp bit of v_add_u32.
    unsupported: [emulator]
  Unit_ffs:
    kernel: ../kernels/bitops/ffs.hip
    tags: [bitops]
    level: *usual
  Unit_brev:
    kernel: ../kernels/bitops/brev.hip
    tags: [bitops]
    level: *usual
  Unit_popc:
    kernel: ../kernels/bitops/popc.hip
    tags: [bitops]
    level: *quick
    # The emulator leaves out the addend of v_bcnt_u32_b32.
    unsupported: [emulator]
  Unit_ldg:
    kernel: ../kernels/bitops/ldg.hip
    tags: [bitops]
    level: *usual
  Unit_byte_perm:
    kernel: ../kernels/bitops/byte_perm.hip
    tags: [bitops]
    level: *usual
  Unit_bitExtract:
    kernel: ../kernels/bitops/bit_extract.hip
    tags: [bitops]
    level: *usual
    unsupported: [nvidia_linux]
  Unit_bitInsert:
    kernel: ../kernels/bitops/bit_insert.hip
    tags: [bitops]
    level: *usual
    unsupported: [nvidia_linux]
  Unit_syncthreads:
    kernel: ../kernels/synchronization/syncthreads.hip
    tags: [synchronization]
    level: *quick
  Unit_syncthreads_and:
    kernel: ../kernels/synchronization/syncthreads_and.hip
    tags: [synchronization]
    level: *usual
  Unit_syncthreads_or:
    kernel: ../kernels/synchronization/syncthreads_or.hip
    tags: [synchronization]
    level: *usual
  Unit_syncthreads_count:
    kernel: ../kernels/synchronization/syncthreads_count.hip
    tags: [synchronization]
    level: *usual
  Unit_hipThreadFence:
    kernel: ../kernels/synchronization/threadfence.hip
    tags: [synchronization]
    level: *usual
  Unit_stream_wait_event:
    kernel: ../kernels/synchronization/stream_wait.hip
    tags: [synchronization]
    level: *usual
  Unit_hipTestAtomicAdd:
    kernel: ../kernels/atomics/add.hip
    tags: [atomics]
    level: *quick
  Unit_atomicAdd_real:
    kernel: ../kernels/atomics/add_real.hip
    tags: [atomics]
    level: *usual
  Unit_AtomicFunctions_Inc:
    kernel: ../kernels/atomics/inc.hip
    tags: [atomics]
    level: *usual
  Unit_AtomicFunctions_Dec:
    kernel: ../kernels/atomics/dec.hip
    tags: [atomics]
    level: *usual
  Unit_atomicMin_atomicMax:
    kernel: ../kernels/atomics/min_max.hip
    tags: [atomics]
    level: *usual
  Unit_atomicAnd_atomicOr_atomicXor:
    kernel: ../kernels/atomics/bitwise.hip
    tags: [atomics]
    level: *usual
  Unit_atomicCAS:
    kernel: ../kernels/atomics/cas.hip
    tags: [atomics]
    level: *usual
  Unit_atomicExch:
    kernel: ../kernels/atomics/exch.hip
    tags: [atomics]
    level: *usual
  Unit_AtomicsWithRandomActiveLanesInWavefront:
    kernel: ../kernels/atomics/divergent.hip
    tags: [atomics]
    level: *usual
  Unit_atomicAdd_shared:
    kernel: ../kernels/atomics/histogram.hip
    tags: [atomics]
    level: *usual
  Unit_funnelshift:
    kernel: ../kernels/math/funnelshift.hip
    tags: [math]
    level: *usual
  Unit_uhadd_int_varaint:
    kernel: ../kernels/math/halving_add.hip
    tags: [math]
    level: *usual
  Unit_IntegerIntrinsics:
    kernel: ../kernels/math/integer.hip
    tags: [math]
    level: *usual
  Unit_int64_division:
    kernel: ../kernels/math/division.hip
    tags: [math]
    level: *usual
  Unit_abs_int64_Verification:
    kernel: ../kernels/math/abs.hip
    tags: [math]
    level: *usual
  Unit_SinglePrecisionMathDevice:
    kernel: ../kernels/math/single.hip
    tags: [math]
    level: *quick
    # The emulator takes the wrong half of a source in v_pk_mov_b32, which powf uses.
    unsupported: [emulator_gfx942]
  Unit_DoublePrecisionMathDevice:
    kernel: ../kernels/math/double.hip
    tags: [math]
    level: *usual
    # The emulator does not put the literal of a 64-bit compare in the high half, and exp has one.
    unsupported: [emulator_gfx1100]
  Unit_SinglePrecisionIntrinsics:
    kernel: ../kernels/math/fast.hip
    tags: [math]
    level: *usual
  Unit_hipDeviceTrigFunc_Float:
    kernel: ../kernels/math/trig_single.hip
    tags: [math]
    level: *usual
  Unit_hipTrigDeviceFunc_Double:
    kernel: ../kernels/math/trig_double.hip
    tags: [math]
    level: *usual
    # The emulator lacks v_trig_preop_f64.
    unsupported: [emulator]
  Unit_hipTestFMA:
    kernel: ../kernels/math/fma.hip
    tags: [math]
    level: *usual
  Unit_rounding:
    kernel: ../kernels/math/rounding.hip
    tags: [math]
    level: *usual
  Unit_complex_mul:
    kernel: ../kernels/types/complex_mul.hip
    tags: [types]
    level: *quick
    needs: host
    unsupported: [nvidia_linux]
  Unit_complex_functions_host:
    kernel: ../kernels/types/complex_host.hip
    tags: [types]
    level: *quick
    needs: host
  Unit_complex_functions_device:
    kernel: ../kernels/types/complex_device.hip
    tags: [types]
    level: *usual
    # The emulator does not put the literal of a 64-bit operation in the high half.
    unsupported: [emulator]
  Unit_hipVectorTypes_test_on_host:
    kernel: ../kernels/types/vector_host.hip
    tags: [types]
    level: *quick
    needs: host
  Unit_hipVectorTypes_test_on_device:
    kernel: ../kernels/types/vector_device.hip
    tags: [types]
    level: *usual
    # The emulator takes the wrong half of a source in v_pk_mov_b32.
    unsupported: [emulator_gfx942]
  Unit_fp16_arith:
    kernel: ../kernels/types/half.hip
    tags: [types]
    level: *quick
  Unit_fp162_arith:
    kernel: ../kernels/types/half2.hip
    tags: [types]
    level: *usual
  Unit_half_conversions_host:
    kernel: ../kernels/types/half_host.hip
    tags: [types]
    level: *usual
    needs: host
  Unit_bf16_basic:
    kernel: ../kernels/types/bf16.hip
    tags: [types]
    level: *usual
    rocm: ">=5.7"
  Unit_bf16_conversions_host:
    kernel: ../kernels/types/bf16_host.hip
    tags: [types]
    level: *usual
    needs: host
    rocm: ">=5.7"
  Unit_fp8_fnuz_correctness:
    kernel: ../kernels/types/fp8_fnuz.hip
    tags: [types]
    level: *usual
    needs: host
    rocm: ">=6.2"
    unsupported: [nvidia_linux]
  Unit_fp8_ocp_correctness:
    kernel: ../kernels/types/fp8_ocp.hip
    tags: [types]
    level: *usual
    needs: host
    rocm: ">=6.3"
    unsupported: [nvidia_linux]
  Unit_ToAndFroMemCpyToDevice:
    kernel: ../kernels/memory/memcpy.hip
    tags: [memory]
    level: *quick
  Unit_hipMemset_unaligned:
    kernel: ../kernels/memory/memset.hip
    tags: [memory]
    level: *usual
  Unit_hipMemcpy2D_pitched:
    kernel: ../kernels/memory/memcpy2d.hip
    tags: [memory]
    level: *usual
    # The emulator does not pack a thread's y and z into v0 on this arch, and the runtime's copy kernel reads them.
    unsupported: [emulator_gfx1100]
  Unit_hipMemcpyToSymbolAsync_ToNFrom:
    kernel: ../kernels/memory/symbol.hip
    tags: [memory]
    level: *usual
  Unit_deviceAllocation_Malloc_PerThread_PrimitiveDataType:
    kernel: ../kernels/memory/device_malloc.hip
    tags: [memory]
    level: *usual
    # The emulator hangs in ROCm's device malloc on this arch, for a reason that is not known.
    unsupported: [emulator_gfx1100]
  Unit_dynamic_shared:
    kernel: ../kernels/memory/dynamic_shared.hip
    tags: [memory]
    level: *usual
  Unit_threadfence_system:
    kernel: ../kernels/memory/pinned.hip
    tags: [memory]
    level: *usual
  Unit_allocation_churn:
    kernel: ../kernels/memory/churn.hip
    tags: [memory]
    level: 2
  Unit_private_array:
    kernel: ../kernels/memory/scratch.hip
    tags: [memory]
    level: *usual
  Unit_hipTestClock:
    kernel: ../kernels/misc/clock.hip
    tags: [misc]
    level: *usual
    # The emulator lacks the register SHADER_CYCLES, so the clock stands still.
    unsupported: [emulator_gfx1100]
  Unit_occupancy_shared_memory:
    kernel: ../kernels/misc/occupancy.hip
    tags: [misc]
    level: *usual
  Unit_argmax_with_nan:
    kernel: ../kernels/misc/argmax_nan.hip
    tags: [misc]
    level: *usual
  Unit_reduction_big_data:
    kernel: ../kernels/misc/reduction.hip
    tags: [misc]
    level: 2
  Unit_kernel_in_dlopened_library:
    kernel: ../kernels/misc/dlopen.hip
    tags: [misc]
    level: *usual
    build: hipcc -shared -fPIC ../kernels/misc/plugin.hip -o libplugin.so
    flags: [-ldl]
  Unit_register_heavy_solver:
    kernel: ../kernels/misc/solver.hip
    tags: [misc]
    level: 2
  Unit_grid_3d:
    kernel: ../kernels/misc/grid.hip
    tags: [misc]
    level: *usual
    # The emulator does not pack a thread's y and z into v0 on this arch.
    unsupported: [emulator_gfx1100]
  Unit_kernel_arguments:
    kernel: ../kernels/misc/arguments.hip
    tags: [misc]
    level: *usual
  Unit_hipGetErrorName:
    kernel: ../kernels/misc/error_names.hip
    tags: [misc]
    level: *usual
    needs: host
    unsupported: [nvidia_linux]
