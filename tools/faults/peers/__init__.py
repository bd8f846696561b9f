"""Runs random suites with their own runners and with sycl-e2e, and compares the two.

A suite is a few features from `catalog/`, with up to two planted failures. The exit code, each
verdict and the number of times that each case ran must agree, or `allowed.py` must say why not.
"""
