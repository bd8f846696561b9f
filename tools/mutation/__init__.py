"""Proves the power of the built-in suite by planting faults in it."""
