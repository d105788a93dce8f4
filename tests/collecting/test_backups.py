"""A backup is whole, and putting it back ruins nothing."""

import shutil
import sqlite3
from pathlib import Path

import pytest

from confdiff_jax.collecting import reading


@pytest.fixture(autouse=True)
def _in_scratch(confdiff):
    """The command's fixture works in the scratch folder."""


def pairs_in(folder):
    return len(reading.read_folder(Path(folder)).judgments)


def test_a_backup_of_a_running_server_is_restored_and_what_it_replaces_is_kept(start, confdiff):
    study = start(ranks=True)
    study.simulate("ann", 20)
    assert "has 20 answers" in confdiff("collect study --backup one.sqlite").stderr
    assert "exists" in confdiff("collect study --backup one.sqlite", code=2).stderr
    study.simulate("ann", 10)
    late = study.tasks("ann")[0]
    assert "Another server" in confdiff("collect study --restore one.sqlite", code=2).stderr
    start.close()
    confdiff("collect study --restore one.sqlite")
    (kept,) = Path("study").glob("replaced-*.sqlite")
    study = start()
    study.simulate("ann", 15)
    refusal = study.send("ann", late, 1)
    assert (refusal.status_code, refusal.headers["Confdiff-Task"]) == (404, "unknown")
    assert pairs_in("study") == 35
    start.close()
    confdiff(f"collect study --restore {kept}")
    assert pairs_in("study") == 30


def test_the_download_alone_brings_back_a_lost_folder_with_its_links(start, confdiff):
    study = start(ranks=True)
    study.simulate("ann", 9)
    link = study.link("ann")
    Path("backup.sqlite").write_bytes(study.client.get(f"{study.organiser}backup.sqlite").data)
    start.close()
    shutil.rmtree("study")
    confdiff("collect --restore backup.sqlite --out study")
    assert start().client.post(f"{link}next").json["answered"] == 9


def test_a_damaged_backup_or_another_study_s_replaces_nothing(start, confdiff):
    start(ranks=True).simulate("ann", 5)
    start.close()
    confdiff("collect study --backup other.sqlite")
    Path("cut.sqlite").write_bytes(Path("other.sqlite").read_bytes()[:9_000])
    with sqlite3.connect("other.sqlite") as db:
        db.execute("UPDATE organiser SET token = 'another'")
    assert "cannot be read" in confdiff("collect study --restore cut.sqlite", code=2).stderr
    assert "another collection" in confdiff("collect study --restore other.sqlite", code=2).stderr
    assert pairs_in("study") == 5


@pytest.mark.parametrize("first_use", ["server", "reader"])
@pytest.mark.parametrize("copied", ["nothing", "our backup", "SQLite's backup"])
def test_a_file_copied_in_after_a_kill_opens_without_the_old_log(
    start, confdiff, copied, first_use
):
    study = start(ranks=True)
    study.simulate("ann", 20)
    confdiff("collect study --backup 'our backup'")
    with study.site.db.transaction() as db, sqlite3.connect("SQLite's backup") as copy:
        db.backup(copy)
    copy.close()
    study.simulate("ann", 300)
    with study.site.db.transaction() as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    study.simulate("ann", 30)
    shutil.copytree("study", "killed")
    start.close()
    shutil.rmtree("study")
    Path("killed").rename("study")
    if copied != "nothing":
        shutil.copy(copied, "study/answers.sqlite")
    count = len(start().download("answers.csv")) if first_use == "server" else pairs_in("study")
    assert count == (350 if copied == "nothing" else 20)
