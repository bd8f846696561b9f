version: 1
suites: [s]
builtin: false
opt_in: [slow]
timeout: 60
dpcpp_compiler: icpx
margin: 0.1
quarantine_days: 14
max_shards: {gpu: 1}
tests:
  - {match: a.cpp, shards: 2, alone: true, split: ^Test, tags: [slow]}
known_failures:
  - {case: [a, b], device: gpu, driver: "1.*", reason: r, compiles: false, always: false, output: o}
quarantine:
  - {case: a, device: gpu, subcase: n=1, tracker: t, reason: r, date: 2026-12-25, rate: 0.01, clean_runs: 10}
balanced:
  workers: 2
  shards: {"s :: a.cpp": 2}
