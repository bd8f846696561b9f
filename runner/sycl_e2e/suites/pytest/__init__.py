"""Ordinary pytest tests. pytest itself collects and runs them, in a process of its own."""
