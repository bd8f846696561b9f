"""Measures the product beside its peers and limits, in the same run."""
