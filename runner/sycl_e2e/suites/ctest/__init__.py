"""The tests of a CMake build folder."""
