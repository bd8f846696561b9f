"""Runs on the workers of a Dask cluster. Only `--cluster` imports this."""
