"""What passes between the suite and its pytest processes."""

from typing import NamedTuple

from msgspec import Struct

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome


class Serve(NamedTuple):
    """The task of a worker's pytest: to run the cases that it is asked for."""

    worker: int
    workers: int
    run_id: str
    is_partition: bool  # other machines run the rest of the cases
    under_pytest: bool  # pytest is the front end too. It gets each case's reports as they come


class Conclude(NamedTuple):
    """The task of the last pytest: to show the plugins the whole run, and get their verdict."""

    conftests: list[str]
    collection: bytes  # the warnings from collecting, as packed `CaseReports`; may be empty
    reports: list[bytes]  # the packed `CaseReports` of each case, if a hook needs to see them
    coverage: list[bytes]  # the data file of each process


class Invocation(NamedTuple):
    """How pytest is started. This is the first message."""

    folder: str
    arguments: list[str]
    import_path: list[str]
    variables: dict[str, str]  # added to the user's environment
    ignored: frozenset[str] = frozenset()  # files and folders that belong to other kinds of test
    targets: list[str] | None = None  # what to collect, if not all that the arguments name
    seed: int = 0  # for pytest-randomly. While listing, a seed that the user gave comes first
    task: Serve | Conclude | None = None  # None to send a `Listing` and end


class ListedItem(Struct, frozen=True, gc=False):
    """An item, or a collector that skipped or failed and so stands for the items it may have."""

    id: CaseId
    path: str
    marks: tuple[str, ...] = ()
    own_class: str = ""  # its class's id, if that has fixtures and the item needs no wider ones
    ties: tuple[str, ...] = ()  # files whose items have a tie in common run together, uncut
    outcome: Outcome | None = None  # of a collector


class Listing(NamedTuple):
    """All that one collection found."""

    root: str  # pytest's rootdir
    ini: str  # its config file, if it has one
    items: list[ListedItem]  # in pytest's order, and then the deselected ones
    deselected: set[CaseId]
    with_kernels: dict[str, bool]  # for each module that was imported
    named: list[str]  # the paths and packages among pytest's arguments
    plugins: list[str]  # the files of the conftests, and of the project's other plugins
    import_folders: list[str]  # where the project's own modules are imported from
    seed: int | None  # pytest-randomly's, if that plugin is active
    coverage_file: str | None  # pytest-cov's, if that plugin measures; "" if its name is unknown
    whole_files: bool  # xdist is told to keep a file's tests together
    partial: bool  # some items were neither selected nor deselected, as under --lf
    lenient: bool  # errors of collection do not stop the run


class ManyItems(NamedTuple):
    """Says, before the `Listing`, that the suite is large enough to start the workers early."""

    seed: int  # pytest-randomly's, or 0


class Collected(NamedTuple):
    """One command line of pytest's, and what it collects."""

    invocation: Invocation
    listing: Listing

    def invocation_for(self, task: Serve | Conclude) -> Invocation:
        return self.invocation._replace(task=task, seed=self.listing.seed or 0)


class Run(NamedTuple):
    """Asks for a turn. Each case gets a `Ran`, until a case is slow or does not pass."""

    ids: list[CaseId]
    following: CaseId | None  # the case after the last of these. Its fixtures are kept


class Ran(NamedTuple):
    """The result of one case of a turn."""

    outcome: Outcome
    goes_on: bool  # whether the turn's next case begins


class Sharing(NamedTuple):
    """Comes before a reply: a fixture that cases share has begun, or ended, a step."""

    busy: bool


class TearDown(NamedTuple):
    """Asks for a `SetUpTimed`. The session's fixtures are kept, unless `session` is set."""

    session: bool


class Farewell(NamedTuple):
    """The last message of a pytest that has served or concluded."""

    remarks: str  # what its plugins printed after the last case
    hooks: list[str]  # the user's hooks that ran after the last case, each with its place
    cases: frozenset[CaseId] = frozenset()  # those that ran
    reports: dict[CaseId, bytes] | None = None  # only if a hook may judge the run by its reports
    collection: bytes = b""  # the warnings from collecting, if there are `reports`
    coverage: bytes = b""
