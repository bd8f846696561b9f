"""Finds suites and lists their cases, without a device."""
