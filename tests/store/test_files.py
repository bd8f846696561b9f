"""Reading a file that the user has named."""

from pathlib import Path

import pytest

from sycl_e2e.errors import UsageError
from sycl_e2e.store import records


def test_a_file_that_does_not_fit_into_memory_is_refused_by_name(tmp_path, monkeypatch):
    def run_out_of_memory(*args, **kwargs):
        raise MemoryError

    (tmp_path / "big.json").touch()
    monkeypatch.setattr(Path, "read_text", run_out_of_memory)
    with pytest.raises(UsageError, match=r"not enough memory to read .*big\.json"):
        records.load(tmp_path / "big.json")
