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
        """Join the parts of an id. The suite and the selector may be empty."""
        text = file
        if suite:
            text = f"{suite} :: {text}"
        if selector:
            text = f"{text}::{selector}"
        return cls(text)

    @property
    def suite(self) -> str:
        head, _, tail = self.partition("::")
        if head.endswith(" ") and tail.startswith(" "):
            return head[:-1]
        return ""

    @property
    def in_suite(self) -> str:
        """Return the id without the name of its suite."""
        return self.removeprefix(f"{self.suite} :: ")

    @property
    def file(self) -> str:
        return self.in_suite.partition("::")[0]

    @property
    def selector(self) -> str:
        return self.in_suite.partition("::")[2]

    def below(self, variant: str) -> Self:
        """Return the id of the case that has this variant, where `self` is a test's name."""
        if not variant:
            return self
        return type(self)(f"{self}/{variant}")

    def variant(self, test: str) -> str:
        """Return the part of the id that tells this case from the other cases of `test`."""
        if not self.startswith(test):  # the suite has grouped tests that have names of their own
            return self.in_suite
        rest = self[len(test) :]
        if rest.startswith("::"):
            return rest[2:]
        if rest.startswith("["):
            return rest
        return rest[1:]

    def is_under(self, start: str) -> bool:
        """Return whether the id is `start` followed by a separator and further parts."""
        return self.startswith((f"{start}/", f"{start}::", f"{start}["))
