"""Decides how many quick cases a session may run for one request."""

from collections.abc import Callable

from sycl_e2e.model.session import TURN_SECONDS

_LONGEST_TURN = 256  # cases


class Turns:
    """Lets a turn grow while its cases are quick. A slow or failing case ends a turn early.

    An idle worker cannot take the cases of a turn, so each slow case gets its own turn.
    """

    def __init__(self, reserve: Callable[[int], int]) -> None:
        self._reserve = reserve  # see `Backlog.reserve`
        self._wanted = 1
        self.size = 1  # of the latest turn

    def begin(self) -> int:
        """Reserve cases to run after the one that is claimed, and return the size of that turn."""
        self.size = 1 + self._reserve(self._wanted - 1)
        return self.size

    def end(self, cases_run: int, seconds: float) -> None:
        """Choose the next turn's size from what the latest turn has done."""
        if cases_run == self.size and seconds < TURN_SECONDS:
            self._wanted = min(2 * self._wanted, _LONGEST_TURN)
        else:
            self._wanted = max(cases_run, 1)
