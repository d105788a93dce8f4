"""A program or a command that the docs show must work.

The tutorial and the other pages' programs run beside the tests of what they show.
"""

import io
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

import confdiff_jax
from confdiff_jax.analysis.fitting.learners import catalogue
from confdiff_jax.cli import main
from confdiff_jax.collecting.opening import Request, opened
from tests.asking.conftest import server  # noqa: F401
from tests.collecting import made_up
from tests.collecting.conftest import Study
from tests.collecting.serving import Server
from tests.warned import allowing

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "experiments" / "results"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


@pytest.mark.parametrize("page", ["README.md", "docs/architecture.md"])
@allowing("signs only")
def test_the_python_examples_run(page, blocks, monkeypatch):
    for name in ("LEARNERS", "SCORERS"):  # An example adds to them.
        monkeypatch.setattr(catalogue, name, dict(getattr(catalogue, name)))
    for block in blocks(page, "python"):
        exec(block, {"__name__": __name__})


def test_the_readme_s_experiments_run_when_cut_down(blocks, confdiff, monkeypatch, capsys):
    *runs, table = readme_commands(blocks, "main.py")
    pd.DataFrame({"x": range(100), "label": [0, 1] * 50}).to_csv("labelled.csv", index=False)
    for _, script, *flags in runs:
        flags = [flag.replace("cifar10", "digits") for flag in flags]
        cut_down = ["--model=linear", "--epochs=2", "--seeds=2"]
        monkeypatch.setattr(sys, "argv", [script, *flags, *cut_down])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(ROOT / script), run_name="__main__")
        assert " ± " in capsys.readouterr().out
    assert "No cell was run" in confdiff(shlex.join([*table[1:], "--no-run"])).stdout


def test_the_readme_s_classifier_commands_run(blocks, confdiff, real_weights, monkeypatch):
    monkeypatch.delenv("CONFDIFF_NO_ENCODER")
    collect, fit, predict = readme_commands(blocks, "new_photos")
    made_up.pictures(Path("photos"), 24, (64, 48))
    made_up.pictures(Path("new_photos"), 4, (64, 48))
    judge(collect, "study", 80)
    confdiff(shlex.join(fit[1:]))
    predicted = pd.read_csv(io.StringIO(confdiff(shlex.join(predict[1:])).stdout))
    assert predicted.label.tolist() == predicted.id.str.startswith("ripe").tolist()


def test_the_commands_for_a_crowd_and_for_backups_run(blocks, confdiff):
    (start, resume, _), (crowd,), (back_up, restore) = map(
        commands_in, blocks("docs/collecting.md", "sh")
    )
    made_up.pictures(Path("photos"), 6, (64, 48))
    Path("read-me.txt").write_text("Go by the colour.")
    judge(start, "study", 5)
    confdiff(shlex.join(back_up[1:]))
    judge(resume, "study", 2)
    confdiff(shlex.join(restore[1:]))
    assert pd.read_csv(io.StringIO(confdiff("rank study").stdout)).comparisons.sum() <= 10
    with_crowd = Server(*crowd[2:], "--port=0")
    with_crowd.kill()
    assert len(with_crowd.links) == 4


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_command_that_is_shown_has_just_those_flags(page):
    text = read(page).replace("experiments/main.py", "confdiff run")
    for name, rest in re.findall(rf"confdiff ({'|'.join(main.commands)})\b([^`#\n]*)", text):
        assert set(re.findall(FLAG, rest)) <= flags_of(main.commands[name]), rest


def test_every_flag_that_is_named_alone_belongs_to_a_command_or_a_benchmark():
    known = set().union(*map(flags_of, main.commands.values()))
    scripts = " ".join(map(read, (ROOT / "benchmarks").glob("*.py")))
    known |= {*re.findall(FLAG, scripts), "--gpus-per-task", "--no-deps"}  # Slurm's and pip's.
    named = {flag for page in MANUAL for flag in re.findall(f"`({FLAG})", read(page))}
    assert named and named <= known


def test_the_reference_has_just_the_public_names_and_the_summary_s_keys(world):
    def first_column(heading):
        table = read(ROOT / "docs/reference.md").partition(f"| {heading} |")[2].partition("\n\n")[0]
        return {
            name for row in table.splitlines() for name in re.findall(r"`(\w+)", row.split("|")[1])
        }

    assert first_column("Name") == set(confdiff_jax.__all__)
    assert all(hasattr(confdiff_jax, name) for name in confdiff_jax.__all__)
    X, _, rows, c = world()
    fitted = confdiff_jax.ConfDiffClassifier(model="gp").fit(rows, c, X)
    assert first_column("Keys") == fitted.summary_.keys()


def test_the_readme_s_ranking_commands_run(blocks, confdiff):
    collect, rank = readme_commands(blocks, "names.csv")
    names = [f"{first}{last}" for first in ("Zen", "Lum", "Ora") for last in ("a", "io", "ex")]
    pd.DataFrame({"name": names}).to_csv("names.csv", index=False)
    judge(collect, "names", 30)
    confdiff(shlex.join(rank[1:]))
    assert pd.read_csv("ranks.csv").iloc[:3].isin([names[-1]]).any(axis=None)
    assert names[-1] in read(Path("ranks.html"))


def test_the_readme_s_commands_for_models_outputs_run(blocks, confdiff, server):  # noqa: F811
    collect, ask, rank = readme_commands(blocks, "outputs.csv")
    rows = [
        (f"Describe the thing on shelf {shelf}.", system, f"It is a thing of size {shelf + size}.")
        for system, size in (("old", 0), ("new", 20))
        for shelf in range(16)
    ]
    pd.DataFrame(rows, columns=["prompt", "system", "output"]).to_csv("outputs.csv", index=False)
    judge(collect, "outputs", 16)
    ask[ask.index("--url") + 1] = server.url
    confdiff(shlex.join(ask[1:]))
    assert len(server.requests) == 32 and "old" not in str(server.requests)
    (found,) = json.loads(confdiff(shlex.join([*rank[1:], "--json"])).stdout)["by"]["gaps"]
    assert found["ahead"] == "new" and found["gap"]["low"] > 0


def test_the_readme_s_headline_is_the_table_s():
    readme = " ".join(read(PAGES[0]).split())
    beyond, *tables = (read(RESULTS / f"{name}.md") for name in ("beyond", "table1", "table2"))
    (claim,) = re.findall(r"in \d+ of \d+ cells, and makes \d+% fewer errors on average", beyond)
    assert claim.replace("cells", "settings") in readme
    (gap,) = re.findall(r"`oracle-hard` against `confdiff-match`: \+([\d.]+) points", beyond)
    assert f"{gap} points below training on true labels" in readme
    counts = re.findall(
        r"`confdiff-abs` against its published.* in (\d+) of (\d+)", "".join(tables)
    )
    close, ran = (sum(map(int, column)) for column in zip(*counts, strict=True))
    assert f"within a point of it, in {close} of the {ran} settings" in readme


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    def exists(link):
        name, _, anchor = link.partition("#")
        path = page.parent / (name or page.name)
        return path.exists() and (not anchor or anchor in anchors(path))

    links = re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', read(page))
    assert [link for link in links if not exists(link)] == []


def readme_commands(blocks, word):
    (block,) = (block for block in blocks("README.md", "sh") if word in block)
    return commands_in(block)


def commands_in(block):
    return [shlex.split(line, comments=True) for line in block.splitlines()]


def flags_of(command):
    return {
        "--help",
        *(flag for each in command.params for flag in each.opts + each.secondary_opts),
    }


def judge(collect, folder, count):
    """Runs a `collect` command, and gives simulated answers that favour the later rows."""
    Server(*collect[2:], "--port=0").kill()  # The usual port may be taken.
    with opened(Path(folder), Request()) as site:
        study = Study(site)
        (name,), *_ = study.rows("SELECT name FROM judges")
        study.simulate(name, count)


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", read(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
