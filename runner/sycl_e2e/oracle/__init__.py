"""Computes what a reduction may return, in any order of evaluation. See docs/oracle.md.

A test cannot choose the tolerance, which follows from the inputs. It is zero if every partial
result is representable, and a proven worst case otherwise. The oracle refuses inputs for which
SYCL promises nothing, and any other inputs that it cannot judge. It needs only numpy.
"""

from sycl_e2e.oracle.arrays import Array
from sycl_e2e.oracle.expected import Expected, within_ulps
from sycl_e2e.oracle.matrices import matmul
from sycl_e2e.oracle.reductions import argmax, argmin, identity, mean, reduce, scan, variance
from sycl_e2e.oracle.verdicts import assert_matches, wrong

__all__ = [
    "Array",
    "Expected",
    "argmax",
    "argmin",
    "assert_matches",
    "identity",
    "matmul",
    "mean",
    "reduce",
    "scan",
    "variance",
    "within_ulps",
    "wrong",
]
