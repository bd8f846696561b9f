"""Runs test programs that are already built, many cases to a process."""
