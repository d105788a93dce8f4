"""`confdiff collect`, and the folder as `fit` and `rank` read it."""

import io
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.collecting import reading
from confdiff_jax.collecting.opening import Request, opened
from tests.collecting import made_up
from tests.collecting.made_up import VERSION_1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("items.csv", "pass --question and --out"),
        ("items.csv --out new", "needs a --question"),
        ("items.csv --question Q --out .", "holds other files"),
        ("items.csv --question Q --out one.csv", "is a file"),
        ("items.csv --question Q --out new --ignore agee", "--ignore names 'agee'"),
        ("items.csv --question Q --out new --kind age=colour", "colour"),
        (f"items.csv --question Q --out new --judges {'x' * 41}", "1 to 40"),
        ("items.csv --question Q --out new --within age", r"items\.csv.*same 'age'"),
        ("items.csv --question Q --out new --within topic", "--within names 'topic'"),
        ("items.csv --question Q --out new --completion DONE", "needs --quota"),
        ("one.csv --question Q --out new", r"one\.csv.* two"),
        ("labels.csv --question Q --out new", r"labels\.csv.* show"),
        ("photos --question Q --out new", "001.jpg"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(confdiff, line, cause):
    made_up.table(Path("items.csv"))
    made_up.table(Path("one.csv"), count=1)
    Path("labels.csv").write_text("id,label\na,1\nb,0\n")
    (made_up.pictures(Path("photos"), count=4) / "green/001.jpg").write_bytes(b"cut short")
    assert re.search(cause, confdiff(f"collect {line}", code=2).stderr)
    assert not Path("new").exists()


def test_a_second_server_or_other_settings_or_a_busy_port_are_refused(start, confdiff):
    start()
    assert re.search("server.* study", confdiff("collect study", code=2).stderr)
    start.close()
    for flags in ("--question Other?", "--answers picks", "--col-id age"):
        assert "was started with" in confdiff(f"collect study {flags}", code=2).stderr
    assert "are shown 'age'" in confdiff("collect study --ignore age", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "in use" in confdiff(f"collect study --port {other.getsockname()[1]}", code=2).stderr


def test_the_folder_can_move_alone_or_with_its_items_or_be_told_where_they_went(start, tmp_path):
    def count_in(folder, items=None):
        with opened(tmp_path / folder, Request(items=items)) as site:
            return len(site.inventory.catalogue.shown)

    start()
    start.close()
    shutil.copytree(tmp_path / "study", tmp_path / "far/study")
    assert count_in("far/study") == 60
    shutil.move(tmp_path / "items.csv", tmp_path / "far")
    assert count_in("far/study") == 60
    assert count_in("study") == 0
    with pytest.raises(InputError, match=r"other\.csv.* none.*study.*--out"):
        count_in("study", made_up.table(tmp_path / "other.csv", count=4, prefix="x"))
    assert count_in("study", tmp_path / "far/items.csv") == count_in("study") == 60


def test_a_newer_or_damaged_folder_is_refused_and_left_alone(confdiff):
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    record, answers = Path("study/collection.json"), Path("study/answers.sqlite")
    answers.write_bytes(b"not a database" * 100)
    assert "cannot be read" in confdiff("collect study", code=2).stderr
    assert answers.read_bytes() == b"not a database" * 100
    answers.write_bytes(b"")
    assert "holds no collection" in confdiff("collect study", code=2).stderr
    answers.unlink()
    assert "cannot be read" in confdiff("collect study", code=2).stderr
    assert not answers.exists()
    record.write_text(record.read_text().replace('"version": 1', '"version": 3'))
    assert "Upgrade confdiff-jax" in confdiff("collect study", code=2).stderr


def test_a_folder_of_version_1_is_read_and_carried_on(start, tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    read = reading.read_folder(tmp_path / "study")
    assert (len(read.judgments), len(read.labelled.labels)) == (42, 6)
    faithful = [made_up.simulated_answer(rows, 20) / 3 for rows in read.judgments.rows]
    assert read.judgments.answer == pytest.approx(faithful)
    study = start(tmp_path / "items.csv")
    study.simulate("ann", 1)
    assert ">43<" in study.page() and "<circle" in study.page()


def test_links_survive_a_clean_stop_and_the_server_listens_on_loopback(serve, tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    first = serve(tmp_path / "study", "--port=0")
    assert first.links["ann"].startswith("http://127.0.0.1:")
    first.process.send_signal(signal.SIGTERM)
    assert first.process.wait(60) == 0
    assert not list(tmp_path.glob("study/answers.sqlite-*"))
    links = serve(tmp_path / "study", "--judges=bo,cy").links
    assert links.pop("cy") and links == first.links


def test_fit_and_rank_read_the_open_folder_and_the_labels(study, confdiff):
    assert re.search("study.* no .*pairs", confdiff("rank study", code=2).stderr)
    for name in ("ann", "bo"):
        study.simulate(name, 48)
    summary = json.loads(confdiff("fit study --out model --json --ignore 'dose 1'").stdout)
    assert [summary[name] for name in ("pairs", "anchors", "judges")] == [84, 12, 2]
    assert (summary["answers"], summary["level_from"]) == ("amounts", "labels")
    assert summary["features"] == ["age", "region 0"]
    predicted = pd.read_csv(io.StringIO(confdiff("predict model items.csv").stdout))
    assert (predicted.label == pd.read_csv("items.csv").label).mean() > 0.85
    ranked = pd.read_csv(io.StringIO(confdiff("rank study").stdout))
    assert ranked.id.iloc[0] > "p035" and ranked.id.iloc[-1] < "p025"
    assert "taken as picks" in confdiff("rank study --answers picks").stderr
    assert re.search(r"--scale.*answers\.csv", confdiff("rank study --scale 3", code=2).stderr)
    assert "by itself" in confdiff("rank study items.csv", code=2).stderr
    assert re.search(r"model.*collection\.json", confdiff("rank model", code=2).stderr)


@pytest.mark.parametrize(("make", "flags"), [(made_up.table, "--items x.csv"), (made_up.texts, "")])
def test_the_downloads_fit_as_the_folder_does(start, confdiff, tmp_path, make, flags):
    study = start(make(tmp_path / "x.csv"))
    study.simulate("ann", 40)
    for name in ("answers.csv", "labels.csv"):
        Path(name).write_bytes(study.client.get(study.organiser + name).data)
    from_folder, from_files = (
        json.loads(confdiff(f"fit {source} --out model --json --model gp").stdout)
        for source in ("study", f"answers.csv --labels labels.csv {flags}")
    )
    for name in ("pairs", "items", "anchors", "features", "judges", "answers"):
        assert from_files[name] == from_folder[name]


def test_the_server_s_own_process_loads_nothing_that_fits():
    script = "import sys, confdiff_jax.collecting.server, confdiff_jax.collecting.opening;"
    loaded = subprocess.check_output([sys.executable, "-c", f"{script}print(*sys.modules)"])
    assert not {b"jax", b"sklearn", b"torch"} & set(loaded.split())
