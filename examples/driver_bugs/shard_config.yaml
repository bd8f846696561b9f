# Run with -a to see the failures in full.
known_failures:
  - case: "*/intel_partial_multiplies"
    reason: a wrong result
  - case: "*/pocl_multiplies"
    device: Intel(R) OpenCL
    reason: it has the kernel of intel_partial_multiplies
  - case: "*/{intel_logical_scan,dpcpp_bool_arithmetic,dpcpp_local_memory,pocl_multiplies}"
    compiles: false
    reason: a kernel that should compile
  - case: "*{pocl_partial_sub_group,pocl_static_local_memory}"
    always: false
    reason: a result that depends on stale memory or on timing
  - case: ["*::opencl/intel_*", "*::intel_width_ignored", "*::intel_unoptimised_chunk"]
    device: Intel(R) OpenCL
    reason: a wrong result
  - case: "*::opencl/pocl_*"
    device: Portable Computing Language
    reason: a wrong result
  - case: "*::cuda/*"
    device: cuda
    compiles: false
    reason: a kernel that should compile
  - case: "*::icpx_second_property"
    compiler: "*Compiler 2025.3.*"
    reason: a wrong result
  - case: ["*::cuda_chunk/{wide_sum,identity,broadcast}", "*/cuda_complex_product"]
    device: cuda
    reason: a wrong result
  - case: ["*::cuda_chunk/{float_sum,logical_scan}", "*/dpcpp_complex_product"]
    compiles: false
    reason: a kernel that should compile
