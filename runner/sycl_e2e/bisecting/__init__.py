"""Finds the version, the pass or the earlier case that causes a failure. See bisect.md."""
