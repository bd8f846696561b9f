"""Python tests that launch kernels and check them against the oracle."""
