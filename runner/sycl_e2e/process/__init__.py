"""Starts, watches, drains and kills child processes. No other package signals or reads /proc."""
