"""Keeps a run going when a device hangs."""
