"""Finds devices, and compiles and launches kernels on them. Only workers launch kernels."""
