# Settings for the built-in suite. docs/configuration.md lists every key.
version: 1
suites: [e2e]

# Cases with these tags run only with --tag NAME, or when nothing else is selected.
opt_in: [exhaustive, huge, cpp]

tests:
  - match: "cpp/*"  # these need DPC++, and take minutes to compile
    tags: [cpp]

# docs/driver-bugs.md has a minimal reproducer for each.
known_failures:
  - case:
      - "*::{,joint_}{work,sub}_group/*/{plus,multiplies,minimum,maximum,bit_and,bit_or,bit_xor}/bool/*"
      - "*::whole_range/{last_group,multi_pass}/{plus,multiplies,minimum,maximum,bit_and,bit_or,bit_xor}/bool/*"
    compiles: false
    output: no matching function for call to 'calc'
    reason: DPC++ 2026.2 takes only the logical operators on bool, for every device
  - case: "*::dynamic_local_memory/template"
    compiles: false
    output: SIGSEGV
    reason: DPC++ 2026.2 crashes on a dependent work_group_memory parameter, for every device
  - case: "*::{,joint_}work_group/*_scan/logical_*"
    device: Intel(R) OpenCL
    driver: 2026.22.11.*
    compiles: false
    output: Symbols not found
    reason: the CPU runtime has no work-group scan for the logical operators
  - case:
      - "*test_group.py::sub_group/reduce/multiplies/*"
      - "*test_group.py::sub_group/*_scan/multiplies/*/plain/*"
    device: Intel(R) OpenCL
    driver: 2026.22.11.*
    output: size=3,
    reason: in a partial sub-group, multiplies returns each work-item's own value
