"""A backup is whole, and putting it back ruins nothing."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.collecting import reading

WITH_A_MODEL = Path(__file__).parents[1] / "formats/release-0.3.0/collection"
STORED_BACKUP = Path(__file__).with_name("backup-2.sqlite")  # Of that. Never regenerate.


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


def test_a_backup_has_the_model_s_answers_and_a_restore_replaces_none(confdiff):
    shutil.copytree(WITH_A_MODEL, ".", dirs_exist_ok=True)
    ranks, asked = confdiff("rank study").stdout, Path("study/model-answers/asked.csv")
    confdiff("collect study --backup whole.sqlite")
    for backup in ("whole.sqlite", STORED_BACKUP):
        confdiff(f"collect --restore {backup} --out again")
        assert confdiff("rank again").stdout == ranks
        shutil.rmtree("again")
    shutil.copy("asked-pairs.csv", asked)
    for _ in range(2):
        confdiff("collect study --restore whole.sqlite")
    assert sorted(path.read_bytes() for path in asked.parent.iterdir()) == sorted(
        path.read_bytes() for path in Path().glob("asked*.csv")
    )
    assert "--with" in confdiff("collect --restore backup.sqlite --out old").stderr


def test_a_restore_names_the_links_that_it_opens_and_closes(start, confdiff):
    study = start(judges=["ann", "bo", "cy"], open_link=True)
    confdiff("collect study --backup one.sqlite")
    for change in ({"close": 1}, {"close": 2}, {"renew": 2}, {"open": "no"}, {"name": "di"}):
        study.form(**change)
    start.close()
    told = confdiff("collect study --restore one.sqlite").stderr
    assert "'ann', 'bo', 'open-link'" in told and "'bo', 'di'" in told and "'cy'" not in told
    told = confdiff("collect --restore one.sqlite --out lost").stderr
    assert "'ann', 'bo', 'cy', 'open-link'" in told


@pytest.mark.parametrize("how", ["restored", "moved in", "copied in"])
def test_no_answer_is_confirmed_into_a_file_that_has_lost_its_place(start, confdiff, how):
    study = start(ranks=True)
    study.simulate("ann", 20)
    link, task = study.link("ann"), study.tasks("ann")[0]
    confdiff("collect study --backup one.sqlite")
    study.simulate("bo", 5)
    if how == "restored":
        shutil.rmtree("study")
        confdiff("collect --restore one.sqlite --out study")
    else:
        (shutil.move if how == "moved in" else shutil.copy)("one.sqlite", "study/answers.sqlite")
    address, sent = f"{link}tasks/{task['id']}/answer", {"attempt": 0, "answer": 1, "seconds": 1}
    assert study.client.post(address, json=sent).status_code == 503
    assert study.client.get(study.organiser).status_code == 503
    study.site.chooser.step()
    with pytest.raises(InputError, match=r"answers\.sqlite"):  # Not "Every answer is saved."
        start.close()
    assert start().client.post(address, json=sent).json["is_stored"]
    assert pairs_in("study") == 21


def test_judging_goes_on_once_a_folder_that_was_moved_is_back(study):
    link = study.link("ann")
    study.folder.rename("away")
    assert study.client.post(f"{link}next").status_code == 503
    Path("away").rename(study.folder)
    study.simulate("ann", 1)
    assert pairs_in("study") == 1


def test_a_damaged_backup_or_another_study_s_replaces_nothing(start, confdiff):
    start(ranks=True).simulate("ann", 5)
    start.close()
    confdiff("collect study --backup other.sqlite")
    Path("cut.sqlite").write_bytes(Path("other.sqlite").read_bytes()[:9_000])
    with sqlite3.connect("other.sqlite") as db:
        db.execute("UPDATE organiser SET token = 'another'")
    assert "cannot be read" in confdiff("collect study --restore cut.sqlite", code=2).stderr
    assert "another collection" in confdiff("collect study --restore other.sqlite", code=2).stderr
    confdiff("collect study --backup later.sqlite")
    with sqlite3.connect("later.sqlite") as db:
        db.execute("UPDATE backup SET version = version + 1")
    assert "Upgrade" in confdiff("collect study --restore later.sqlite", code=2).stderr
    assert pairs_in("study") == 5
    Path("study/answers.sqlite").unlink()
    foreign = shutil.copy(WITH_A_MODEL / "backup.sqlite", ".")
    assert "another collection" in confdiff(f"collect study --restore {foreign}", code=2).stderr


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


@contextlib.contextmanager
def room_for(size):
    """No file of this process can grow beyond so many bytes, much as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_blamed_for_a_backup_or_a_restore_and_leaves_nothing(start, confdiff):
    study = start(ranks=True)
    study.simulate("ann", 5)
    confdiff("collect study --backup one.sqlite")
    study.simulate("ann", 5)
    shutil.copytree("study", "killed")  # Its last answers are only in the log.
    start.close()
    before = set(Path().rglob("*"))
    with room_for(20_000):
        assert "two.sqlite" in confdiff("collect study --backup two.sqlite", code=1).stderr
        assert "disk" in confdiff("collect study --restore one.sqlite", code=1).stderr
        confdiff("collect killed --restore one.sqlite", code=1)
    assert set(Path().rglob("*")) == before
    assert pairs_in("study") == pairs_in("killed") == 10


@pytest.mark.parametrize("size", [20_000, 75_000])
def test_a_full_disk_is_blamed_at_the_start_and_the_next_start_works(start, size):
    items = Path("names.txt")
    for answered in (0, 3):  # The second start has many new items to store.
        items.write_text("".join(f"name {n}\n" for n in range(1_000 * (1 + answered))))
        with room_for(size), pytest.raises(OSError, match="study"):
            start(items, ranks=True)
        start(items, ranks=True).simulate("ann", 3)
        start.close()
        assert pairs_in("study") == answered + 3
