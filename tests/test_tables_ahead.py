"""The command computes a lesson's tables while its kernel runs, and the lesson waits for them."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import matchgap as mg
from made_up import STUDY, world, write_study
from matchgap._plumbing.errors import NotebookFailed
from matchgap.cli.tables_ahead import TablesAhead


@pytest.fixture
def audits(tmp_path, monkeypatch):
    """The command's audit and a kernel's, which share a cache."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    study = write_study(tmp_path, STUDY, *world(subjects=80))
    return [mg.audit(study, cache=tmp_path / "cache") for _ in range(2)]


def test_a_lesson_waits_for_its_tables_and_computes_none(audits, tmp_path, monkeypatch):
    command, kernel = audits
    compute = command.compute_chapter
    monkeypatch.setattr(command, "compute_chapter", lambda name: time.sleep(0.5) or compute(name))
    monkeypatch.setattr(kernel, "_computed", None)
    with TablesAhead(command, ["03_verification_stats"]) as tables, tables.needed_by("03_verification_stats"):
        kernel.save(tmp_path / "out", only="03", report=False)
    assert (tmp_path / "out/tables/verification_rates.csv").exists()


def test_failed_tables_free_the_lesson_and_are_named_as_the_cause(audits, tmp_path, monkeypatch):
    command, kernel = audits

    def fill_the_disk(name):
        raise OSError("No space left")

    def lesson():
        with TablesAhead(command, ["01_data"]) as tables, tables.needed_by("01_data"):
            ThreadPoolExecutor(1).submit(kernel.save, tmp_path / "out", "01", False).result(timeout=60)
            raise NotebookFailed("a long traceback")

    monkeypatch.setattr(command, "compute_chapter", fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        lesson()
