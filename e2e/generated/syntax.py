"""The statements of a generated kernel. Every variable is a 32-bit unsigned, which wraps."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Scope = Literal["work_group", "sub_group"]
MOST_TURNS = 3  # of any loop
ATOMICS = ("add", "min", "max", "and", "or", "xor")


@dataclass(frozen=True)
class Binary:
    """The right side of `>>` and `%` is a constant for which they are defined."""

    op: str
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = int | str | Binary  # a constant, a variable or an operation


@dataclass(frozen=True)
class Assign:
    target: str
    value: Expression


@dataclass(frozen=True)
class Log:
    """Appends a value to the work-item's results."""

    value: Expression
    after: str  # what is to blame, if this is the first wrong result


@dataclass(frozen=True)
class Collective:
    target: str
    scope: Scope
    algorithm: str  # reduce, inclusive_scan or exclusive_scan
    op: str
    element: str  # a key of `ELEMENTS`
    value: Expression


@dataclass(frozen=True)
class Fetch:
    """Takes another work-item's value. A broadcast's `source` is the same for all."""

    target: str
    scope: Scope
    algorithm: str  # broadcast or shuffle
    value: Expression
    source: Expression  # modulo the size of the scope


@dataclass(frozen=True)
class Vote:
    target: str
    scope: Scope
    algorithm: str  # any or all
    condition: Expression


@dataclass(frozen=True)
class Barrier:
    scope: Scope


@dataclass(frozen=True)
class Atomic:
    """Its result is unused and its place takes no other operator, so no order can show."""

    op: str
    value: Expression
    index: Expression | None  # in local memory; None for the operator's global total


@dataclass(frozen=True)
class Jump:
    word: str  # break, continue or return


@dataclass(frozen=True)
class If:
    condition: Expression
    body: "Block"
    otherwise: "Block"


@dataclass(frozen=True)
class Loop:
    counter: str
    turns: Expression  # modulo MOST_TURNS + 1, and worked out before each turn
    body: "Block"


@dataclass(frozen=True)
class Share:
    """Each work-item stores a value in local memory and, after `body`, loads any one of them.

    Barriers part the stores, the body's atomics, the loads and whatever comes next.
    """

    value: Expression
    body: "Block"
    target: str
    source: Expression  # modulo the size of the work-group


Statement: TypeAlias = (
    Assign | Log | Collective | Fetch | Vote | Barrier | Atomic | Jump | If | Loop | Share
)
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True)
class Launch:
    groups: int
    size: int
    argument: int
    values: tuple[int, ...]  # one for each work-item


def parts(node: object) -> list[object]:
    """The node and all that it holds, however deeply."""
    inner = node if isinstance(node, tuple) else getattr(node, "__dict__", {}).values()
    return [node, *(part for child in inner for part in parts(child))]


def most_logs(block: Block) -> int:
    """How many results a work-item can log, whichever way its branches go."""
    total = 0
    for statement in block:
        match statement:
            case Log():
                total += 1
            case If(_, body, otherwise):
                total += max(most_logs(body), most_logs(otherwise))
            case Loop(_, turns, body):
                total += most_logs(body) * (turns if isinstance(turns, int) else MOST_TURNS)
            case Share(_, body):
                total += most_logs(body)
    return total
