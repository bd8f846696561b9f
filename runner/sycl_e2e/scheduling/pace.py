"""Corrects the predicted seconds of a test with the seconds that its steps really took."""

from typing import NamedTuple

# A ratio starts as if this many predicted seconds had already confirmed its first value.
_PRIOR_SECONDS = 0.2


class Cost(NamedTuple):
    """Predicted seconds, before any correction."""

    fixed: float = 0.0  # what a build takes, whichever cases it holds
    build: float = 0.0  # what the cases add to the build
    run: float = 0.0  # what the cases take to run


class _Ratio:
    """The seconds taken divided by the seconds predicted, so far in this run."""

    def __init__(self, prior: "_Ratio | None") -> None:
        self._prior = prior
        self._taken = 0.0
        self._predicted = 0.0

    def add(self, predicted: float, taken: float) -> None:
        """Add the predicted and the real seconds of one build or case to this ratio's totals.

        Add them also to the more general ratio that this one falls back on, if there is one.
        """
        self._predicted += predicted
        self._taken += taken
        if self._prior:
            self._prior.add(predicted, taken)

    @property
    def value(self) -> float:
        """Return seconds taken / seconds predicted.

        With little data, stay near the more general ratio.
        """
        prior = 1.0
        if self._prior:
            prior = self._prior.value
        return (self._taken + prior * _PRIOR_SECONDS) / (self._predicted + _PRIOR_SECONDS)


class Pace:
    """How the real seconds of a test, or of a group of similar tests, compare with the predictions.

    The pace of one test starts from the pace of its group (the `prior`), and also updates it.
    """

    def __init__(self, prior: "Pace | None" = None) -> None:
        build_prior = None
        run_prior = None
        if prior:
            build_prior = prior._build
            run_prior = prior._run
        self._build: _Ratio = _Ratio(build_prior)
        self._run: _Ratio = _Ratio(run_prior)
        self._fixed = 1.0  # the factor for the fixed part of a build
        self.tried = False  # whether a shard of the test has ended

    def seconds(self, cost: Cost) -> float:
        """Return the total seconds of a predicted cost, corrected by what this run has shown."""
        return (
            cost.fixed * self._fixed + cost.build * self._build.value + cost.run * self._run.value
        )

    def learn(self, cost: Cost, taken: float) -> None:
        """Update the corrections after a build or a case with this cost took `taken` seconds.

        The factor for the fixed part can only fall, so a slow build is blamed on its cases. The
        scheduler then cuts the test more often, and one cut too many costs less than one too few.
        """
        if cost.fixed:
            self._fixed = min(self._fixed, taken / cost.fixed)
        taken_by_cases = taken - cost.fixed * self._fixed
        if cost.run:
            self._run.add(cost.run, taken_by_cases)
        else:
            self._build.add(cost.build, taken_by_cases)
