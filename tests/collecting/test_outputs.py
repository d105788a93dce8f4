"""Tables of systems' outputs, long and wide, from one command to a ranking with blind judges."""

import dataclasses
import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, read_items, read_table
from confdiff_jax.cli import main
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.items import read_again
from confdiff_jax.collecting.reading import Snapshot, read_folder
from confdiff_jax.collecting.showing import pairing
from tests.collecting import made_up
from tests.collecting.made_up import SYSTEMS

QUESTION = "Which is better?"
NAMES = "|".join(SYSTEMS)


@pytest.fixture(autouse=True)
def _in_scratch(confdiff):
    """The command's fixture works in the scratch folder."""


def written(table):
    table.to_csv("x.csv", index=False)
    return Path("x.csv")


def texts(words, name):
    return [f"{name}{n} " + "word " * (words - 1) for n in range(8)]


def settled(lengths, within=None, compares=True, **options):
    path = written(pd.DataFrame({name: texts(words, name) for name, words in lengths.items()}))
    return pairing.settle(path, Options(**options), within, compares=compares)


def offers(error):
    return [shlex.split(line) for line in re.findall(r"^ +(--.+)", str(error), re.MULTILINE)]


@pytest.mark.parametrize("form", made_up.FORMS)
def test_one_command_gives_blind_pairs_within_prompts_and_a_ranking(start, form):
    study = start(written(made_up.outputs(form)), question=QUESTION)
    assert study.site.collection.ranks
    for _ in range(20):
        task = study.tasks("ann")[0]
        assert not re.search(NAMES, str(task)) and task["html"].count("Describe thing") == 1
        study.send("ann", task, 1)
    assert not re.search(NAMES, study.client.get(study.link("ann")).text)

    judged = read_folder(study.folder, for_ranking=True)
    table, (a, b) = judged.items.features, judged.judgments.rows.T
    assert (judged.within, judged.by) == ("prompt", "model" if "long" in form else "system")
    assert {"category", "text"} <= set(table)
    sizes = table.text.str.extract(r"size (?P<size>\d+)")["size"].astype(int)
    assert table[judged.by].tolist() == [SYSTEMS[size // 10 - 1] for size in sizes]
    assert table.prompt.iloc[a].tolist() == table.prompt.iloc[b].tolist()
    assert set(table[judged.by].iloc[a]) == set(table[judged.by].iloc[b]) == set(SYSTEMS)
    assert judged.by not in read_folder(study.folder).items.features


@pytest.mark.parametrize("ranks", [True, False])
def test_only_a_ranking_s_choice_of_pairs_knows_the_systems(start, ranks):
    study = start(written(made_up.outputs("wide")), question=QUESTION, ranks=ranks)
    study.simulate("ann", 5)
    study.site.inventory.decide("retire", [0])
    settings = Collection.read(study.folder)
    snapshot = Snapshot.of(study.folder, settings, lambda: read_again(study.folder, settings))
    judged = snapshot.for_choosing()
    assert len(judged.items.features) == 23 and settings.within == "prompt"
    assert (judged.by, "system" in judged.items.features) == ("system" if ranks else None, ranks)


@pytest.mark.parametrize("form", made_up.FORMS)
def test_the_downloaded_answers_and_a_sheet_find_their_systems(start, confdiff, form):
    study = start(written(made_up.outputs(form)), question=QUESTION)
    study.simulate("ann", 20)
    study.download("answers.csv").to_csv("answers.csv", index=False)
    confdiff("sample x.csv --pairs 15 --out sheet.csv")
    assert not re.search(NAMES, Path("sheet.csv").read_text())
    sheet = pd.read_csv("sheet.csv")
    assert sheet.prompt_a.equals(sheet.prompt_b)
    sheet.assign(diff=np.where(sheet.text_b > sheet.text_a, 1, -1)).to_csv("sheet.csv", index=False)
    confdiff("sample x.csv --pairs 15 --after sheet.csv --out next.csv")
    both = pd.concat([sheet, pd.read_csv("next.csv")])
    assert len(set(map(frozenset, zip(both.item_a, both.item_b, strict=True)))) == len(both) == 24
    confdiff("sample x.csv --pairs 3 --after study --out last.csv")
    by = "model" if "long" in form else "system"
    for answers in ("sheet.csv", "answers.csv", "study"):
        ranked = confdiff(f"rank {answers} --items x.csv --by {by}")
        said = ranked.stdout + ranked.stderr
        assert all(name in said for name in SYSTEMS)


@pytest.mark.parametrize("form", ["wide", "wide with ids"])
def test_rows_and_systems_may_come_and_go_and_the_answers_keep_their_outputs(start, form):
    def answers():
        judged = read_folder(Path("study"), for_ranking=True)
        table = judged.items.features[["prompt", "system", "text"]]
        return table.iloc[judged.judgments.rows.ravel()].to_numpy().tolist()

    whole = made_up.outputs(form)
    start(written(whole[2:].drop(columns=SYSTEMS[0])), question=QUESTION).simulate("ann", 6)
    start.close()
    before = answers()
    whole.loc[0, SYSTEMS[1]] = None
    grown = whole.assign(notes=texts(6, "secret")).iloc[::-1, ::-1]
    study = start(written(grown), question=QUESTION)
    assert study.rows("SELECT state, count(*) FROM items GROUP BY 1") == [("present", 23)]
    assert answers() == before
    written(grown.drop(columns=SYSTEMS[0]))
    study.look_again()
    assert len(study.site.inventory.catalogue.shown) == 15 and answers() == before


def test_a_system_that_was_left_out_stays_out_until_it_is_named(start):
    path = written(made_up.outputs("wide"))
    for flags, count in [({"ignore": SYSTEMS[:1]}, 16), ({}, 16), ({"systems": SYSTEMS}, 24)]:
        study = start(path, question=QUESTION, **flags)
        assert len(study.site.inventory.catalogue.shown) == count
        start.close()
    with pytest.raises(InputError, match="another --out"):
        start(path, question=QUESTION, systems=())


@pytest.mark.parametrize(
    "flags", [{"question": "Is it kind?"}, {"yes_no_question": "Is it kind?"}, {"systems": ()}]
)
def test_a_long_table_can_still_make_a_classifier_from_any_pairs(start, flags):
    path = written(made_up.outputs("long"))
    settings = start(path, **{"question": QUESTION} | flags).site.collection
    assert (settings.within, settings.ranks) == (None, False)
    start.close()
    again = start(path, question=None).site.collection
    assert (again.within, again.ranks) == (None, False)


def test_a_collection_that_stored_no_systems_keeps_its_settings_and_knows_them(start):
    path = written(made_up.outputs("long"))
    study = start(path, question=QUESTION, within="prompt", systems=(), ranks=False)
    study.simulate("ann", 6)
    start.close()
    dataclasses.replace(study.site.collection, reading={"encoding": None}).write(study.folder)
    again = start(path, question=QUESTION)
    assert not again.site.collection.ranks and "text_a" in again.download("answers.csv")
    judged = read_folder(study.folder, for_ranking=True)
    assert (judged.within, judged.by) == ("prompt", "model")


def test_a_backup_of_a_wide_table_s_answers_is_restored_with_their_systems(start, confdiff):
    start(written(made_up.outputs("wide")), question=QUESTION).simulate("ann", 6)
    start.close()
    confdiff("collect study --backup copy.sqlite")
    confdiff("collect --out other --restore copy.sqlite")
    first, second = (read_folder(Path(name), for_ranking=True) for name in ("study", "other"))
    assert second.by == "system" and second.items.features.equals(first.items.features)
    assert np.array_equal(second.judgments.rows, first.judgments.rows)


def test_a_wide_table_shows_only_the_prompt_the_reference_and_the_output(start):
    about = {"best": SYSTEMS[0], f"{SYSTEMS[0]}_tokens": 7, f"{SYSTEMS[1]} context": "A page"}
    table = made_up.outputs("wide").assign(**about, reference=texts(3, "right"), system="Be kind")
    study = start(written(table), question=QUESTION, within="prompt")
    assert study.site.collection.columns == ["prompt", "reference", "text"]


def test_a_long_table_hides_any_column_of_systems_names(start):
    table = made_up.outputs("long").rename(columns={"model": "engine"}).assign(best=SYSTEMS[0])
    study = start(written(table), question=QUESTION, systems=["engine"])
    assert study.site.collection.columns == ["prompt", "category", "text"]


@pytest.mark.parametrize(
    ("others", "systems"),
    [
        ({"prompt": 5}, {"alpha": 9, "beta": 20}),
        ({"question": 5, "answer": 3, "category": 1}, {"GPT-4": 30, "claude": 1, "ours": 9}),
        ({"instruction": 5, "reference": 9, "notes": 9}, {"model_a": 9, "model_b": 50}),
        ({"prompt": 5, "model_a": 1, "model_b": 1}, {"response_a": 9, "response_b": 9}),
        ({"input": 5, "slug": 1}, {"baseline": 9, "tuned": 9}),
        (
            {"prompt": 5},
            {"text-davinci-003": 2, "Dolly (12B)": 90, "PaLM Code Chat": 30, "Luminous": 9},
        ),
        ({"prompt": 5, "title": 4, "body": 9}, {}),
        ({"question": 5, "answer": 9, "explanation": 9}, {}),
        ({"question": 5, "option_a": 3, "option_b": 3}, {}),
        ({"topic": 5, "pros": 9, "cons": 9}, {}),
        ({"prompt": 5, "response": 9, "rationale": 9}, {}),
        ({"V1": 1, "V2": 9}, {}),
        ({"english": 9, "french": 9}, {}),
    ],
)
def test_plain_tables_need_no_flag(others, systems):
    found = settled(others | systems)
    assert list(found.options.systems or ()) == list(systems)
    assert found.within == (next(iter(others)) if systems else None)


@pytest.mark.parametrize(
    ("lengths", "compares"),
    [
        ({"prompt": 5, "chosen": 9, "rejected": 9}, True),
        ({"prompt": 5, "titel": 3, "inhalt": 40}, True),
        ({"prompt": 5, "alpha": 9, "beta": 9}, False),
        ({"topic": 5, "alpha": 9, "beta": 9}, True),
        ({"question": 5, "answer": 9, "gpt-4": 9}, True),
        ({"prompt": 5, "gpt-4": 40, "claude": 40, "gist": 3}, True),
        ({"prompt": 5, "gpt-4": 9, "claude": 9, "phi-4-reasoning": 9}, True),
    ],
)
def test_other_tables_stop_and_each_offered_flag_works(lengths, compares):
    with pytest.raises(InputError) as error:
        settled(lengths, compares=compares)
    *some, none = offers(error.value)
    assert some and none == ["--systems", "none"] and not settled(lengths, systems=()).within
    for _, names in some:
        found = settled(lengths, systems=names.split(","))
        assert len(read_items(Path("x.csv"), found.options).ids) == 8 * len(names.split(","))


@pytest.mark.parametrize(
    "table",
    [
        made_up.outputs("long").rename(columns={"category": "topic"}).drop(columns="prompt"),
        made_up.outputs("long").assign(system=["Be brief", "Be kind", "Be brief"] * 8),
        made_up.outputs("wide").assign(input=["A page", "A book"] * 4, prompt=sorted("xy" * 4)),
        made_up.outputs("wide").rename(columns={"prompt": "source", SYSTEMS[0]: "ours"}),
        made_up.outputs("wide")[["prompt"]].assign(gpt=range(8), llama=range(1, 9)),
    ],
)
def test_each_flag_that_a_command_offers_leads_to_a_sheet(confdiff, table):
    written(table)
    waiting, done = offers(confdiff("sample x.csv --pairs 2 --out s.csv", code=2).stderr), 0
    while waiting:
        line = ["sample", "x.csv", "--pairs=2", f"--out={done}.csv", *(flags := waiting.pop())]
        if (result := CliRunner().invoke(main, line, catch_exceptions=False)).exit_code:
            assert len(flags) == 2 and offers(result.stderr)
            waiting += offers(result.stderr)
        done += not result.exit_code
    assert done > 1


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_of_pictures_does_not_name_their_systems_folders(confdiff, suffix):
    files = sorted(made_up.pictures(Path("photos"), size=(8, 8)).rglob("*.jpg"))
    columns = {f.parent.name: [str(g) for g in files if g.parent == f.parent] for f in files}
    written(pd.DataFrame(columns).assign(prompt=texts(3, "draw")[: len(files) // 2]))
    confdiff(f"sample x.csv --pairs 4 --out s.{suffix}")
    sheet = read_table(Path(f"s.{suffix}"))
    assert not re.search("|".join(columns), sheet.to_csv())
    assert {Path(each).read_bytes() for each in sheet.text_a} < set(map(Path.read_bytes, files))


def test_the_ids_of_outputs_never_change():
    table = pd.DataFrame({"prompt": ["Hi", "Hi"], "a": ["007", "1.50"], "b": [None, "Yes"]})
    items = read_items(written(table), Options(systems=["a", "b"]))
    assert items.ids.tolist() == ["p10de74019e93:a", "p10de74019e93:a:2", "p10de74019e93:b"]
    assert items.features.text.tolist() == ["007", "1.50", "Yes"]
    items = read_items(written(table.assign(id=["q", "r"])), Options(systems=["a", "b"]))
    assert items.positions(pd.Series(["r:b", "o0718902c55ee"])).tolist() == [2, 0]


def test_answers_about_a_wide_table_s_own_rows_are_still_about_those(confdiff):
    table = made_up.outputs("wide with ids")
    written(table)
    pairs = pd.DataFrame({"item_a": table.id[:-1].tolist(), "item_b": table.id[1:].tolist()})
    pairs.assign(diff=1).to_csv("pairs.csv", index=False)
    ranked = pd.read_csv(io.StringIO(confdiff("rank pairs.csv --items x.csv").stdout))
    assert set(ranked.id) == set(table.id)
