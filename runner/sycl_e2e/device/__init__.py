"""Runs Python tests on a device. Used inside worker processes."""
