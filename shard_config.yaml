# Settings for the built-in suite. docs/configuration.md lists every key.
version: 1
suites: [e2e]

# Cases with these tags run only with --tag NAME, or when nothing else is selected.
opt_in: [exhaustive, huge, cpp]

tests:
  - match: "cpp/*"  # these need DPC++, and take minutes to compile
    tags: [cpp]
