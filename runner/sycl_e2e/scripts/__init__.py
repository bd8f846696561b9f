"""Tests with `RUN:` lines: running, splitting and the SYCL dialect."""
