"""The id of a case. Only this module knows how one is spelled."""

from typing import Self


class CaseId(str):
    """`[SUITE :: ]FILE[::SELECTOR]`, such as `a.py::sum/half` or `e2e :: a.cpp::Test<1>()`.

    The name of a test is spelled in the same way, and usually begins the id of each of its cases.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return CaseId, (str(self),)  # much quicker than the general way, and every case is sent

    @classmethod
    def of(cls, suite: str, file: str, selector: str = "") -> Self:
        return cls((suite and f"{suite} :: ") + file + (selector and f"::{selector}"))

    @property
    def suite(self) -> str:
        head, _, tail = self.partition("::")
        return head[:-1] if head.endswith(" ") and tail.startswith(" ") else ""

    @property
    def in_suite(self) -> str:
        """The id without its suite."""
        return self.removeprefix(f"{self.suite} :: ")

    @property
    def file(self) -> str:
        return self.in_suite.partition("::")[0]

    @property
    def selector(self) -> str:
        return self.in_suite.partition("::")[2]

    def below(self, variant: str) -> Self:
        return type(self)(f"{self}/{variant}") if variant else self

    def variant(self, test: str) -> str:
        """What tells the case from the others of its test."""
        if not self.startswith(test):  # the suite has grouped tests that have names of their own
            return self.in_suite
        rest = self[len(test) :]
        return rest[2 if rest.startswith("::") else 0 if rest.startswith("[") else 1 :]

    def is_under(self, start: str) -> bool:
        """Whether the id goes on from `start` with whole parts."""
        return self.startswith((f"{start}/", f"{start}::", f"{start}["))
