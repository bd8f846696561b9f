"""Holds the seeded fuzzers that tools/fuzz runs."""
