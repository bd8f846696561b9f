"""What passes between the suite and its pytest processes."""

from typing import NamedTuple

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome


class Invocation(NamedTuple):
    """How pytest is started. This is the first message."""

    folder: str
    arguments: list[str]
    import_path: list[str]
    ignored: frozenset[str] = frozenset()  # files and folders that belong to other kinds of test
    targets: list[str] | None = None  # what to collect, if not all that the arguments name
    listing: bool = False  # whether to send a `Listing` and end, or to serve requests


class Entry(NamedTuple):
    """An item, or a collector that skipped or failed and so stands for the items it may have."""

    id: CaseId
    path: str
    marks: tuple[str, ...] = ()
    own_class: str = ""  # its class's id, if that has fixtures and the item needs no wider ones
    group: str = ""  # its xdist_group
    outcome: Outcome | None = None  # of a collector


class Listing(NamedTuple):
    """All that one collection found."""

    root: str  # pytest's rootdir
    ini: str  # its config file, if it has one
    entries: list[Entry]
    deselected: set[CaseId]
    with_kernels: dict[str, bool]  # for each module that was imported
    whole_files: bool  # xdist is told to keep a file's tests together
    partial: bool  # some items were neither selected nor deselected, as under --lf
    lenient: bool  # errors of collection do not stop the run


class Collected(NamedTuple):
    """One command line of pytest's, and what it collects."""

    invocation: Invocation
    listing: Listing


class Run(NamedTuple):
    """Asks for an `Outcome`. The fixtures that the following case needs are kept."""

    id: CaseId
    following: CaseId | None
    reported: bool  # whether pytest's own reports are wanted too


class Sharing(NamedTuple):
    """Comes before an outcome: a fixture that cases share has begun, or ended, a step."""

    busy: bool


class TearDown(NamedTuple):
    """Asks for a `TornDown`. The session's fixtures are kept, unless this ends it."""

    session: bool


class TornDown(NamedTuple):
    """The end of a batch, or of the session."""

    problems: list[str]  # no case is to blame for these, but the run is red
    batch_seconds: float  # in the fixtures that every batch of the test needs anew
    session_seconds: float  # in the fixtures that a session keeps
