# Known changes between releases. Only the last needs a GPU.
name: compat
source: ..
timeout: 1m

definitions:
  - &compiles {needs: build, tags: [source], unsupported: [nvidia_linux]}
  - &on_host {needs: host, tags: [behaviour], unsupported: [nvidia_linux]}

tests:
  cg_bitset: {<<: *compiles, kernel: ../kernels/compat/cg_bitset.hip}
  gcnarch: {<<: *compiles, kernel: ../kernels/compat/gcnarch.hip}
  graph_memcpy1d: {<<: *compiles, kernel: ../kernels/compat/graph_memcpy1d.hip}
  own_hmax: {<<: *compiles, kernel: ../kernels/compat/own_hmax.hip}
  warpsize_constexpr: {<<: *compiles, kernel: ../kernels/compat/warpsize_constexpr.hip}
  resources: {<<: *compiles, kernel: ../kernels/compat/resources.hip}
  complex_mul: {<<: *on_host, kernel: ../kernels/types/complex_mul.hip}
  error_string: {<<: *on_host, kernel: ../kernels/compat/error_string.hip}
  default_standard: {<<: *on_host, kernel: ../kernels/compat/default_standard.hip}
  bf16_rounding: {<<: *on_host, kernel: ../kernels/compat/bf16_rounding.hip, rocm: ">=5.7"}
  max_blocks_attribute: {kernel: ../kernels/compat/max_blocks_attribute.hip, unsupported: [amd_linux]}
