"""Faults for the sycl::reduction tier, planted between its cases and the library."""

from functools import partial

from mutation.catalogue import Mutant

_COMBINE = "else reducer.combine(in[row]);"


def _mutant(name: str, old: str, new: str, cases: str) -> Mutant:
    return Mutant(name, "kernels/reduction.cpp", old, new, f"test_reduction.py::{cases}")


_in_a_sum = partial(_mutant, cases="operator/plus/(int8|int16|half|double)/")

MUTANTS = [
    _in_a_sum("initialize_to_identity ignored", "if (launch.to_identity)", "if (false)"),
    _in_a_sum("initial value dropped", "if (launch.to_identity)", "if (true)"),
    _in_a_sum("tail dropped", "row < terms;", "row < terms - (terms > 100);"),
    _in_a_sum("16-bit index", _COMBINE, "else reducer.combine(in[(unsigned short)row]);"),
    _mutant(
        "one combine for each work-item",
        "row += items",
        "row = terms",
        "operator/plus/(int16|half)/",
    ),
    _mutant(
        "accumulator too narrow",
        _COMBINE,
        "else reducer.combine(float(in[row]));",
        "operator/plus/double/",
    ),
    _mutant(
        "span slots mixed up",
        "reducer[slot]",
        "reducer[(slot + 1) % span_slots]",
        "operator/(plus|minimum)/int32/",
    ),
    _mutant(
        "span's last slot dropped",
        "slot < span_slots;",
        "slot < span_slots - 1;",
        "several_at_once/mixed/range1",
    ),
    _mutant(
        "buffer written past its end",
        "queue.memcpy(out, &staged, sizeof(T)).wait();",
        "queue.fill(out, staged, 2).wait();",
        "strategy/basic/buffer",
    ),
    _mutant(
        "given identity ignored",
        "place..., identity, Op{}",
        "place..., T{}, Op{}",
        "custom_operator/given/nd_range[23]/",
    ),
    _mutant(
        "no identity taken for 0",
        "else return sycl::reduction(place..., Op{}, properties);",
        "else return sycl::reduction(place..., T{}, Op{}, properties);",
        "custom_operator/none/range2/",
    ),
    _mutant("last of equals wins", "a.index < b.index", "a.index > b.index", "argmin/none/range2"),
    _mutant(
        "third dimension ignored",
        "item.get_global_linear_id()",
        "item.get_global_linear_id() - (Dims == 3) * item.get_global_id(Dims - 1)",
        "operator/plus/double/",
    ),
    _mutant(
        "sub-group width ignored",
        "syclex::properties{syclex::sub_group_size<Width>},",
        "",
        "sub_group_width/width=(4|32)/float",
    ),
]
