"""Reads and builds a CMake project's targets, for --build and --changed-since."""
