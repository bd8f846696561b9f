"""The optional features that kernels use, by the names that `sycl-e2e devices` prints."""

# SYCL promises only relaxed order and work-group scope.
DEVICE_ATOMICS = ("atomic-acq_rel", "atomic-scope-device")
# Optional since OpenCL C 3.0.
WORK_GROUP_FUNCTIONS = "__opencl_c_work_group_collective_functions"
