"""Runs cases under a vendor's tool that finds bad accesses and races. See sanitizers.md."""
