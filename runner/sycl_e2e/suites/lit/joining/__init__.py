"""Builds many small C++ tests as one program, a unit, in which each test is a member."""
