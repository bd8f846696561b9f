# Settings for the built-in suite. docs/reference/configuration.md lists every key.
version: 1
suites: [e2e]

# Cases with these tags run only with --tag NAME, or where a path selects nothing else.
opt_in: [exhaustive, huge, cpp, generated, reduction, dpnp]

tests:
  - match: "cpp/*"  # these need DPC++, and take minutes to compile
    tags: [cpp]

# docs/reference/driver-bugs.md has a minimal reproducer for each.
known_failures:
  - case:
      - "*::{,joint_}{work,sub}_group/*/{plus,multiplies,minimum,maximum,bit_and,bit_or,bit_xor}/bool/*"
      - "*::whole_range/{last_group,multi_pass}/{plus,multiplies,minimum,maximum,bit_and,bit_or,bit_xor}/bool/*"
    compiles: false
    output: no matching function for call to 'calc'
    reason: DPC++ 2025.3 and 2026.2 take only the logical operators on bool, for every device
  - case: "*::dynamic_local_memory/template"
    compiles: false
    output: Segmentation fault
    reason: DPC++ 2025.3 and 2026.2 crash on a dependent work_group_memory parameter, for every device
  - case: "*::complex_numbers/*/multiplies/*"
    compiles: false
    output: __spirv_GroupCMulINTEL
    reason: DPC++ 2025.3 and 2026.2 declare the group product of complex numbers too late to be found
  - case: "*::several_at_once/span_without_identity/*"
    compiler: "*Compiler 2025.3.*"
    output: first wrong index
    reason: beside other reductions, DPC++ 2025.3 loses the earlier value of a span with no identity
  - case: "*::user_defined/joint_reduce/*"
    subcase: shorter,*
    failure: sanitizer
    always: false
    reason: DPC++'s user-defined joint_reduce reads past a range that is shorter than the group
  - case: "*::user_defined/joint_reduce/*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: "#0 std::enable_if<is_group_helper_v<"
    always: false
    reason: DPC++'s user-defined joint_reduce reads past a short range, and may reach the output buffer
  - case: "*::{whole_range,millions}/last_group/*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: When read of size
    always: false
    reason: DPC++ 2025.3's race sanitizer does not know that a release and an acquire order two groups
  - case: "*test_range.py::*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: "const*, View) "  # fold_share itself, which writes to no buffer
    always: false
    reason: DPC++ 2025.3's race sanitizer takes a work-item's own variables for shared memory
  - case: "*test_stream_k.py::gemm/*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: "#0 void multiply_in_streams<"  # which itself writes to no buffer
    always: false
    reason: DPC++ 2025.3's race sanitizer takes a work-item's own variables for shared memory
  - case: "*test_range.py::argmin/*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: "*) <unknown file>:0"  # a store that the compiler has added, so it has no line
    always: false
    reason: DPC++ 2025.3's race sanitizer takes a work-item's own variables for shared memory
  - case: "*::user_defined/*"
    compiler: "*Compiler 2025.3.* under --sanitize=race"
    failure: sanitizer
    output: "composites.hpp:"  # its operators work on values, and see no buffer
    always: false
    reason: DPC++ 2025.3's race sanitizer takes a work-item's own variables for shared memory
  - case: "*::struct_by_value"
    device: cuda
    compiler: DPC++ 2026.2.*
    compiles: false
    output: the worker crashed
    reason: DPC++ 2026.2's run-time compiler crashes on a struct parameter, for NVIDIA
  - case: "*test_non_uniform.py::over_group/*/reduce/{plus,minimum,maximum,bit_and,bit_or,bit_xor}/{int64,uint64}/*"
    device: cuda
    compiler: DPC++ 2026.2.*
    output: first wrong index
    reason: for NVIDIA, DPC++ 2026.2 reduces only 32 bits in a non-uniform group
  - case: "*test_non_uniform.py::*/reduce/{plus,minimum,maximum}/{half,float,double}/*"
    device: cuda
    compiler: DPC++ 2026.2.*
    compiles: false
    output: masked_reduction_cuda_sm80
    reason: for NVIDIA, DPC++ 2026.2 cannot reduce floating-point values in a non-uniform group
  - case: "*test_non_uniform.py::over_group/*/exclusive_scan/{minimum,maximum}/*/plain"
    device: cuda
    compiler: DPC++ 2026.2.*
    output: first wrong index
    reason: for NVIDIA, DPC++ 2026.2 swaps the identities of minimum and maximum in a non-uniform group
  - case:
      - "*test_exchange.py::move/{chunk8,ballot,opportunistic}/broadcast/{int64,uint64,half,bfloat16,float,double}"
      - "*test_non_uniform.py::joint/*/*_scan/*/float/*"
    device: cuda
    compiler: DPC++ 2026.2.*
    output: first wrong index
    reason: for NVIDIA, DPC++ 2026.2 converts to int what it broadcasts in a non-uniform group
  - case: "*test_exchange.py::move/{chunk8,ballot,opportunistic}/broadcast/{complex,vec_,marray_,struct_,pointer}*"
    device: cuda
    compiler: DPC++ 2026.2.*
    compiles: false
    output: "'int'"
    reason: for NVIDIA, DPC++ 2026.2 can broadcast in a non-uniform group only what converts to int
  - case: "*test_non_uniform.py::over_group/*/exclusive_scan/logical_*"
    device: cuda
    compiler: DPC++ 2026.2.*
    compiles: false
    output: get_identity
    reason: for NVIDIA, DPC++ 2026.2 has no identity for logical scans in a non-uniform group
  - case: "*::user_defined/*/multiplies/complex64/*"
    device: cuda
    compiler: DPC++ 2026.2.*
    output: first wrong index
    reason: for NVIDIA, DPC++ 2026.2's run-time compiler multiplies complex numbers wrongly
  - case: "*::whole_range/atomic/multiplies/{int64,uint64,double}/*"
    device: cuda
    compiler: DPC++ 2026.2.*
    compiles: false
    output: __clc_atomic_compare_exchange
    reason: DPC++ 2026.2 has no 64-bit compare-and-swap for NVIDIA
  - case: "*::{,joint_}work_group/*_scan/logical_*"
    device: Intel(R) OpenCL
    driver: "2026.{20.1,22.11}.*"
    compiles: false
    output: Symbols not found
    reason: the CPU runtime lacks the extension that has work-group scans for the logical operators
  - case:
      - "*test_group.py::sub_group/reduce/multiplies/*"
      - "*test_group.py::sub_group/*_scan/multiplies/*/plain/*"
    device: Intel(R) OpenCL
    driver: "2026.{20.1,22.11}.*"
    output: partial,
    reason: in a partial sub-group, multiplies returns each work-item's own value
  - case: "*test_group.py::sub_group/*/multiplies/*"
    device: Intel(R) OpenCL
    driver: 2026.20.1.*
    compiler: "* under --sanitize=race"
    always: false
    output: first wrong index
    reason: once instrumented for races, multiplies returns each work-item's own value in any sub-group
  - case: "*test_generated.py::sycl/partial/all"
    device: Intel(R) OpenCL
    driver: "2026.{20.1,22.11}.*"
    always: false
    output: multiplies over a partial sub-group
    reason: in a partial sub-group, multiplies returns each work-item's own value
  - case: "*test_generated.py::*"
    device: Intel(R) OpenCL
    driver: 2026.22.11.*
    always: false
    output: a broadcast in a work-group of wide sub-groups
    reason: with sub-groups of 32 or 64, a work-group broadcast stays within each 16 work-items
  - case: "*test_non_uniform.py::unoptimised/*"
    device: Intel(R) OpenCL
    driver: "2026.{20.1,22.11}.*"
    output: first wrong index
    reason: without optimisation, the CPU runtime mixes up the non-uniform groups of a sub-group
  - case: "*::sub_group_size_last"
    compiler: "*Compiler 2025.3.*"
    output: was required
    reason: DPC++ 2025.3 ignores a free-function kernel's second property
  - case: "*ranges.cpp::*(queue, sycl::range(0))"
    device: Intel(R) OpenCL
    driver: 2026.20.1.*  # the runtime that comes with icpx 2025.3
    output: "Exit Code: -8"
    reason: DPC++ 2025.3 divides by zero in a reduction over an empty range
  - case: "*test_dpnp.py::first_nan"
    device: Intel(R) OpenCL
    driver: 2026.22.11.*
    output: first wrong index
    reason: dpnp 0.20's argmin and argmax may give a later NaN than the first
  - case: "*test_dpnp.py::matmul/{dot,gemv}/half"
    output: implementation is available
    reason: dpnp 0.20 cannot multiply halves where the result has one row or one column
  - case:
      - "*::{,joint_}{work,sub}_group/*/{multiplies,bit_and,bit_or,bit_xor,logical_and,logical_or}/*"
      - "*::whole_range/{atomic,last_group,multi_pass}/{multiplies,bit_and,bit_or,bit_xor,logical_and,logical_or}/*"
    device: Portable Computing Language
    driver: "7.1"
    compiles: false
    output: Cannot find symbol
    reason: PoCL has group functions only for plus, minimum and maximum
  - case: "*::{,joint_}sub_group/*"
    device: Portable Computing Language
    driver: "7.1"
    always: false
    output: partial,
    reason: PoCL treats a partial sub-group as whole, and uses memory beyond the work-group
  - case: ["*::{whole_range,millions}/tree/*", "*::argmin/*"]
    device: Portable Computing Language
    driver: "7.1"
    always: false
    output: first wrong index
    reason: PoCL shares a work_group_static variable between the groups that run at once

# Written by `sycl-e2e rebalance`, along with shard_costs.json.
balanced:
  workers: 2
  shards:
    e2e/kernels/group.cpp: 5
    e2e/test_opencl.py::sub_group: 3
