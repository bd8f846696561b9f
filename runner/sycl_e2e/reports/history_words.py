"""Puts the stories of cases into words and commands."""

from datetime import UTC, datetime

from sycl_e2e.reports.history import PastRun
from sycl_e2e.reports.stories import State, Story
from sycl_e2e.text import counted, shell_command


def when(started: float) -> str:
    """Return the date and time at which a run started, as text in UTC."""
    return f"{datetime.fromtimestamp(started, UTC):%Y-%m-%d %H:%M} UTC"


def run_name(run: PastRun) -> str:
    """Return the few words by which a reader finds a run again."""
    if run.commit:
        return f"{when(run.started)}, commit {run.commit}"
    return when(run.started)


def sentence(story: Story) -> str:
    """Return what the history says of a case, with the software of the run that it names."""
    software = ", ".join(filter(None, (story.since.compiler, story.since.driver)))
    run = f"the run of {run_name(story.since)}" + (software and f" ({software})")
    if story.state is State.FIXED:
        return f"fixed in {run}"
    if story.state is State.BROKEN and story.has_passed:
        return f"broken since {run}"
    if story.state is State.BROKEN:
        return f"broken since {run}, which is the first that has the case"
    return (
        f"a known flake: flaky since {run}, with {counted(story.failures, 'failure')} in "
        f"{counted(story.attempts, 'attempt')} and {counted(story.red_runs, 'red run')}"
    )


def commands(story: Story, case_id: str) -> list[str]:
    """Return the commands that quarantine and bisect a flaky case, or that bisect a broken one."""
    found = []
    if story.state is State.FLAKY:
        rate = f"{max(story.failures, 1)}/{story.attempts}"
        words = "quarantine", "add", case_id, "--rate", rate, "--reason", "flaky"
        found.append(f"sycl-e2e {shell_command(words)} --tracker BUG")
    if story.state is not State.FIXED and story.reproducer:
        found.append(story.reproducer.replace("sycl-e2e run -v", "sycl-e2e bisect", 1))
    return found
