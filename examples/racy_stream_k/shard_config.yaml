# A worked example: see docs/reference/flaky-cases.md.
version: 1
