# A worked example: see docs/flaky-cases.md.
version: 1
