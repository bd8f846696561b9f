"""Runs cases in worker processes. Every front end goes through its `Coordinator`."""
