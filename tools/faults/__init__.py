"""Runs toy suites under random faults."""
