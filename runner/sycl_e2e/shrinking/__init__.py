"""Makes a failure small, and writes it as a C++ program that does not need this package."""
