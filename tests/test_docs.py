import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax.learners import catalogue
from tests.warned import allowing

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "experiments" / "results"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/architecture.md"])
@allowing("signs only")
def test_the_python_examples_run(page, blocks, monkeypatch):
    for name in ("LEARNERS", "SCORERS"):  # An example adds to them.
        monkeypatch.setattr(catalogue, name, dict(getattr(catalogue, name)))
    for block in blocks(page, "python"):
        exec(block, {"__name__": __name__})


def test_the_readme_s_experiments_run_when_cut_down(blocks, confdiff, monkeypatch, capsys):
    *runs, table = (shlex.split(line, True) for line in readme_commands(blocks, "main.py"))
    for _, script, *flags in runs:
        cut_down = ["--dataset=digits", "--model=linear", "--epochs=2", "--seeds=2"]
        monkeypatch.setattr(sys, "argv", [script, *flags, *cut_down])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(ROOT / script), run_name="__main__")
        assert " ± " in capsys.readouterr().out
    assert "No cell was run" in confdiff(shlex.join([*table[1:], "--no-run"])).stdout


def test_the_readme_s_spreadsheet_commands_run(blocks, confdiff):
    lines = readme_commands(blocks, "confdiff sample")
    sample, fit, predict, rank = (shlex.join(shlex.split(line, True)[1:]) for line in lines)
    patients = pd.DataFrame({"id": [f"p{n}" for n in range(100)], "age": range(100)})
    patients.to_csv("patients.csv", index=False)
    patients[::99].to_csv("new_patients.csv", index=False)
    confdiff(sample)
    sheet = pd.read_excel("sheet.xlsx")
    sheet["diff"] = 3 * (sheet.age_b // 50 - sheet.age_a // 50)
    sheet.to_excel("sheet.xlsx", index=False)
    for line in (fit, predict, rank):
        confdiff(line)
    assert int(pd.read_csv("ranks.csv").id[0][1:]) >= 50
    assert pd.read_csv("risk.csv").label.tolist() == [0, 1]


def test_the_readme_s_headline_is_the_table_s():
    readme = " ".join(read(PAGES[0]).split())
    beyond, *tables = (read(RESULTS / f"{name}.md") for name in ("beyond", "table1", "table2"))
    (claim,) = re.findall(r"in \d+ of \d+ cells, and makes \d+% fewer errors on average", beyond)
    assert claim.replace("cells", "settings") in readme
    (gap,) = re.findall(r"the true labels is ([\d.]+) points above", beyond)
    assert f"{gap} points below training on true labels" in readme
    counts = re.findall(r"`confdiff-abs`: (\d+) of (\d+),", "".join(tables))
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
    return block.splitlines()


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", read(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
