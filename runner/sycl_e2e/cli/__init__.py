"""The `sycl-e2e` command: a module for each subcommand."""
