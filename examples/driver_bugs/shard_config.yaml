# Remove this file to see the failures in full, or run with -a.
known_failures:
  - case: "*/{intel_partial_multiplies,pocl_partial_sub_group}"
    reason: a wrong result
  - case: "*/{intel_logical_scan,dpcpp_bool_arithmetic,dpcpp_local_memory,pocl_multiplies}"
    compiles: false
    reason: a kernel that should compile
