# Every key but `builtin`, which builtin_config.yaml has.
version: 1
suites: [faults]
gtest: [build/google]
catch2: [build/catch]
opt_in: [slow]
timeout: 60
dpcpp_compiler: bin/icpx
include: [include]
margin: 0.1
quarantine_days: 1000000
max_shards:
  gpu: 1
tests:
  - match: "*::group_sum"
    shards: 2
    alone: true
    split: ^check
    tags: [sums]
known_failures:
  - case: ["test_faults.py::group_sum/known"]
    exact: true
    device: Intel(R) OpenCL
    driver: 2026.*
    compiler: DPC++ *
    subcase: size=4
    failure: [wrong result, build error, crash, timeout]
    reason: planted  # on purpose
    compiles: false
    always: false
    output: first wrong index
quarantine:
  - case: test_faults.py::group_sum/wrong
    exact: true
    device: cpu
    driver: 2026.*
    subcase: size=7
    failure: crash
    reason: a race
    tracker: BUG-1
    date: 2026-12-01
    rate: 0.001
    clean_runs: 10
balanced:
  workers: 2
  shards:
    test_faults.py::group_sum: 2
cuts:
  "s :: a.cpp":
    function: all
    digest: 0123456789abcdef
