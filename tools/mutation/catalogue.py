"""The faults to plant, and the legal variants that must raise no alarm."""

from dataclasses import dataclass

FLOATS = "half|float|double"
SIGNED = "int8|int16|int32|int64"
UNSIGNED = "uint8|uint16|uint32|uint64"
NUMBERS = f"{SIGNED}|{UNSIGNED}|{FLOATS}"
ALL = f"bool|bfloat16|{NUMBERS}"
GROUP, RANGE, STREAM_K = "kernels/algorithms.hpp", "kernels/range.cpp", "kernels/stream_k.hpp"


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    old: str
    new: str
    cases: str  # a regular expression for the ordinary cases to run
    types: str = ALL  # those in which this is a fault
    quick: bool = False  # part of the subset that CI runs
    hangs: bool = False  # a timeout kills this fault, and no other


def _reduce(name: str, code: str, op: str, types: str = ALL, *, quick: bool = False) -> Mutant:
    old = "return sycl::reduce_over_group(group, x, init..., Op{});"
    new = f"{{ auto fold = [&](T v) {{ return sycl::reduce_over_group(group, v, T(init)..., Op{{}}); }}; {code} }}"
    return Mutant(name, GROUP, old, new, f"test_group.py::work_group/reduce/{op}/", types, quick)


def _range(name: str, old: str, new: str, strategy: str, types: str = NUMBERS) -> Mutant:
    return Mutant(name, RANGE, old, new, f"::whole_range/{strategy}/", types)


def _stream_k(name: str, old: str, new: str, strategy: str, *, quick: bool = False) -> Mutant:
    return Mutant(name, STREAM_K, old, new, f"::gemm/{strategy}/", quick=quick)


_ME, _SIZE = "group.get_local_linear_id()", "group.get_local_linear_range()"
_VISIT = "visit(z * view.stride[0] + y * view.stride[1] + x);"
_EXCLUSIVE = "return sycl::exclusive_scan_over_group(group, x, init..., Op{});"
_INCLUSIVE = "return sycl::inclusive_scan_over_group(group, x, Op{}, init...);"
_JOINT_SCAN = "sycl::joint_inclusive_scan(group, first, last, result, Op{}, init...);"
_ATOMIC = "if (item.get_group().leader()) combine_atomically<Op>(*out, total);"
_LINEAR = "for (int other = first; rank == 0 && other < owner; ++other)"

MUTANTS = [
    _reduce("identity 0 for multiplies", "return Op{}(T(0), fold(x));", "multiplies", NUMBERS),
    _reduce("identity 0 for bit_and", "return Op{}(T(0), fold(x));", "bit_and", NUMBERS),
    _reduce("identity 0 for minimum", "return Op{}(T(0), fold(x));", "minimum", NUMBERS),
    _reduce("maximum starts at 0", "return Op{}(T(0), fold(x));", "maximum", f"{SIGNED}|{FLOATS}"),
    _reduce(
        "maximum starts at the least positive",
        "return Op{}(std::numeric_limits<T>::min(), fold(x));",
        "maximum",
        FLOATS,
    ),
    _reduce(
        "finite identity for minimum",
        "return Op{}(std::numeric_limits<T>::max(), fold(x));",
        "minimum",
        FLOATS,
        quick=True,
    ),
    Mutant(
        "finite slot 0 of an exclusive scan",
        GROUP,
        _EXCLUSIVE,
        "return Op{}(std::numeric_limits<T>::lowest(), sycl::exclusive_scan_over_group(group, x, init..., Op{}));",
        "test_group.py::work_group/exclusive_scan/maximum/",
        FLOATS,
    ),
    _range("initial value dropped", "keep ? T(Op{}(*out, total)) : total", "total", "tree/plus"),
    _range(
        "initial value counted per group",
        _ATOMIC,
        "if (item.get_group().leader()) combine_atomically<Op>(*out, Op{}(total, T(*out)));",
        "atomic/plus",
    ),
    _reduce(
        "last item dropped from a sum",
        f"return fold({_ME} == {_SIZE} - 1 && {_SIZE} > 100 ? T(0) : x);",
        "plus",
        NUMBERS,
        quick=True,
    ),
    _reduce(
        "one item in 8,192 dropped", f"return fold({_ME} == 5000 ? T(0) : x);", "plus", NUMBERS
    ),
    _reduce(
        "last item dropped from a maximum",
        f"return fold({_ME} == {_SIZE} - 1 && {_SIZE} > 100 ? sycl::known_identity_v<Op, T> : x);",
        "maximum",
        NUMBERS,
    ),
    _range(
        "tail dropped",
        "x < view.extent[2];",
        "x < view.extent[2] - (view.extent[2] > 64);",
        "last_group/plus",
    ),
    _range(
        "read past the end",
        "x < view.extent[2];",
        "x <= view.extent[2];",
        "last_group/(plus|minimum)",
    ),
    _range(
        "write past the end",
        "store<Op>(out, total, keep);",
        "store<Op>(out, total, keep); out[1] = total;",
        "last_group/plus",
    ),
    _range(
        "tree assumes a power of two",
        "size_t upper = (live + 1) / 2;",
        "size_t upper = live / 2;",
        "tree/plus",
    ),
    Mutant(
        "carry lost between chunks",
        GROUP,
        _JOINT_SCAN,
        f"for (long at = 0, n = last - first; at < n; at += {_SIZE}) "
        f"sycl::joint_inclusive_scan(group, first + at, first + std::min<long>(at + {_SIZE}, n), result + at, Op{{}}, init...);",
        "::joint_work_group/inclusive_scan/plus/",
    ),
    Mutant(
        "carry lost between passes",
        "test_range.py",
        "partials, count = target, left",
        "partials, count = target, max(left - 1, 1)",
        "::whole_range/multi_pass/plus/",
    ),
    Mutant(
        "partial sub-group mishandled",
        GROUP,
        "return sycl::reduce_over_group(group, x, init..., Op{});",
        f"return sycl::reduce_over_group(group, {_SIZE} < 4 && {_ME} == 2 ? In(0) : x, init..., Op{{}});",
        "test_group.py::sub_group/reduce/plus/",
    ),
    _range(
        "empty range leaves no result",
        "store<Op>(out, total, keep);",
        "if (view->extent[0] * view->extent[1] * view->extent[2]) store<Op>(out, total, keep);",
        "last_group/plus",
    ),
    _range(
        "16-bit index",
        _VISIT,
        "visit((unsigned short)(z * view.stride[0] + y * view.stride[1] + x));",
        "last_group/plus",
    ),
    Mutant(
        "32-bit index",
        RANGE,
        _VISIT,
        "visit(int(z * view.stride[0] + y * view.stride[1] + x));",
        "::past_two_to_the_31",
    ),
    Mutant(
        "wrong stride",
        RANGE,
        "y * view.stride[1]",
        "y * view.extent[2]",
        "::whole_range/(tree|last_group)/plus/.*dims=[23]",
        NUMBERS,
    ),
    Mutant(
        "wrong group offset",
        GROUP,
        "out[i] = over_group<A, Op, T>(group, in[i]",
        f"out[i] = over_group<A, Op, T>(group, in[{_ME}]",
        "test_group.py::work_group/reduce/plus/",
        NUMBERS,
    ),
    _reduce(
        "accumulator too narrow",
        "if constexpr (std::is_integral_v<T>) return T(sycl::reduce_over_group(group, (unsigned long)x, (unsigned long)init..., sycl::plus<>{}) & ((1ul << 4 * sizeof(T)) - 1)); "
        "else if constexpr (sizeof(T) == 8) return fold(float(x)); "
        "else if constexpr (sizeof(T) == 4) return fold(sycl::bit_cast<float>(sycl::bit_cast<unsigned>(x) & 0xffffe000u)); "
        "else return fold(sycl::bit_cast<T>((unsigned short)(sycl::bit_cast<unsigned short>(x) & 0xfff8)));",
        "plus",
        NUMBERS,
    ),
    Mutant(
        "cast on the wrong side",
        GROUP,
        "return sycl::reduce_over_group(group, x, init..., Op{});",
        "return (T(sycl::reduce_over_group(group, x, sycl::plus<In>{})) + ... + init);",
        "::wider_init/work_group/reduce/",
        f"{UNSIGNED}|{FLOATS}",
    ),
    _reduce(
        "signed and unsigned swapped",
        "using Other = std::conditional_t<std::is_signed_v<T>, std::make_unsigned_t<T>, std::make_signed_t<T>>; "
        "return T(sycl::reduce_over_group(group, Other(x), Other(init)..., sycl::maximum<Other>{}));",
        "maximum",
        f"{SIGNED}|{UNSIGNED}",
    ),
    Mutant(
        "exclusive scan is inclusive",
        GROUP,
        _EXCLUSIVE,
        _INCLUSIVE,
        "test_group.py::sub_group/exclusive_scan/(plus|logical_or)/",
    ),
    Mutant(
        "OpenCL scan shifted by one",
        "kernels/group.cl",
        "out[i] = CALL(in[i]);",
        "out[i] = CALL(in[i]) - in[i];",
        "test_opencl.py::work_group/inclusive_scan/plus/",
    ),
    Mutant(
        "in-place scan overwrites its input",
        GROUP,
        _JOINT_SCAN,
        "{ if (group.leader() && first < last) result[last - first - 1] = T(0); sycl::group_barrier(group); "
        + _JOINT_SCAN
        + " }",
        "::joint_work_group/inclusive_scan/plus/",
    ),
    _range("output not cleared", "{ *out = identity<Op, T>(); }", "{}", "atomic/plus"),
    _range("counter not reset", "*arrived = 0;", "", "last_group/plus"),
    _stream_k(
        "Stream-K output not cleared", "c[get_nd_item<1>().get_global_id(0)] = T(0);", "", "atomic"
    ),
    _stream_k("Stream-K flags not reset", "flag.store(0);", "", "(linear|tree)"),
    _stream_k(
        "Stream-K partial dropped",
        _LINEAR,
        _LINEAR + " if (other == first && sharers > 20) workspace.wait_for(group, other); else",
        "linear",
        quick=True,
    ),
    _stream_k(
        "Stream-K partial doubled",
        "sum.save(",
        "if (rank == 17) sum.sum *= 2; sum.save(",
        "tree",
    ),
    _stream_k(
        "last K tile taken as full",
        "std::min((end - tile_begin) * Tile::k, depth)",
        "std::min(end - tile_begin, steps) * Tile::k",
        "atomic",
    ),
    Mutant(
        "multi-pass loop never shrinks",
        "test_range.py",
        "math.ceil(count / (2 * self.size))",
        "math.ceil(count / self.size)",
        "::whole_range/multi_pass/plus/",
        hangs=True,
    ),
]

_SUMS = "(plus|multiplies)"
LEGAL = [
    Mutant(
        "reversed order",
        RANGE,
        _VISIT,
        _VISIT.replace("+ x", "+ view.extent[2] - 1 - x"),
        f"::whole_range/(atomic|multi_pass)/{_SUMS}/",
        FLOATS,
        quick=True,
    ),
    Mutant(
        "another tree",
        RANGE,
        "local[me] = Op{}(local[me], local[me + upper]);",
        "local[me] = Op{}(local[live - 1 - me], local[me]);",
        f"::whole_range/tree/{_SUMS}/",
        FLOATS,
    ),
    Mutant(
        "a wider accumulator",
        GROUP,
        _INCLUSIVE,
        "return T(sycl::inclusive_scan_over_group(group, std::conditional_t<sizeof(T) == 2, float, double>(x), sycl::plus<>{}, std::conditional_t<sizeof(T) == 2, float, double>(init)...));",
        "test_group.py::work_group/inclusive_scan/plus/",
        "half|float",
    ),
    Mutant(
        "Stream-K partials in reverse",
        STREAM_K,
        _LINEAR,
        "for (int other = owner - 1; rank == 0 && other >= first; --other)",
        "::gemm/linear/",
    ),
]
