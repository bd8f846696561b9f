builtin: true  # these settings are for the suite that sycl-e2e ships
suites: [e2e]
