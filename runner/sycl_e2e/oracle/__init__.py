"""What a reduction may return in any order of evaluation. Pure numpy; see docs/oracle.md.

The tolerance follows from the inputs and cannot be chosen: it is zero where every partial result
is representable, and a proven worst case otherwise. Inputs for which SYCL promises nothing are
refused, and so is whatever the oracle cannot judge.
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
