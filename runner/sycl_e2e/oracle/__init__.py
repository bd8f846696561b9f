"""Computes what a reduction may return, in any order of evaluation. See docs/reference/oracle.md.

A test cannot choose the tolerance, which follows from the inputs. It is zero if every partial
result is representable, and a proven worst case otherwise. The oracle refuses inputs for which
SYCL promises nothing, and any other inputs that it cannot judge. It needs only numpy.
"""

from sycl_e2e.oracle.arrays import Array
from sycl_e2e.oracle.expected import Expected, within_ulps
from sycl_e2e.oracle.exponentials import logsumexp, softmax
from sycl_e2e.oracle.factors import rounded
from sycl_e2e.oracle.matrices import matmul
from sycl_e2e.oracle.moments import layer_norm, variance
from sycl_e2e.oracle.norms import dot, norm
from sycl_e2e.oracle.order import Order
from sycl_e2e.oracle.reductions import argmax, argmin, identity, mean, reduce, scan
from sycl_e2e.oracle.verdicts import assert_matches, wrong
from sycl_e2e.oracle.verify.matrices import verify_matmul
from sycl_e2e.oracle.verify.reductions import verify_reduce, verify_scan

__all__ = [
    "Array",
    "Expected",
    "Order",
    "argmax",
    "argmin",
    "assert_matches",
    "dot",
    "identity",
    "layer_norm",
    "logsumexp",
    "matmul",
    "mean",
    "norm",
    "reduce",
    "rounded",
    "scan",
    "softmax",
    "variance",
    "verify_matmul",
    "verify_reduce",
    "verify_scan",
    "within_ulps",
    "wrong",
]
