"""Pairs, items and labels as people in several countries save them."""

import csv
import io
import itertools

import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.tables import (
    Options,
    dates,
    numbers,
    read_items,
    read_labels,
    read_pairs,
    write_table,
)

NAMES = {
    "cp1252": ["Köln", "Zürich", "Gießen", "Tübingen", "Lübeck"],
    "cp1250": ["Plzeň", "Třebíč", "Děčín", "Přerov", "Žatec"],
    "cp1251": ["Москва", "Казань", "Самара", "Тверь", "Омск"],
    "cp932": ["東京", "大阪", "さいたま", "札幌", "名古屋"],
}
FORMS = {
    "plain": {},
    "as Excel saves it": {"encoding": None, "end": "\r\n"},
    "semicolons and decimal commas": {"encoding": None, "separator": ";", "mark": ","},
    "byte-order mark": {"encoding": "utf-8-sig", "day": "{day}.1.2024"},
    "UTF-16 with tabs": {"encoding": "utf-16", "separator": "\t", "day": "{day} Jan 2024"},
    "a title, capitals and empty rows": {"is_untidy": True, "day": "1/{day}/2024"},
    **{suffix: {"suffix": suffix} for suffix in (".xlsx", ".parquet", ".jsonl")},
}


def saved(path, rows, code_page, *, suffix=None, separator=",", mark=".", end="\n", **form):
    if suffix:
        write_table(pd.DataFrame(rows[1:], columns=rows[0]), path.with_suffix(suffix))
        return path.with_suffix(suffix)
    rows = [[str(c).replace(".", mark) if isinstance(c, float) else c for c in r] for r in rows]
    if form.get("is_untidy"):
        rows = [["Spring study"], [], [name.upper() for name in rows[0]], [], *rows[1:], ["", ""]]
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end).writerows(rows)
    path.write_bytes(text.getvalue().encode(form.get("encoding", "utf-8") or code_page))
    return path


@pytest.mark.parametrize("code_page", NAMES)
@pytest.mark.parametrize("name", FORMS)
def test_each_file_reads_like_a_clean_one(tmp_path, code_page, name):
    names, form = NAMES[code_page], FORMS[name]
    days = [form.get("day", "2024-01-{day}").format(day=13 + n) for n in range(5)]
    ranks = list(itertools.permutations(range(5), 2))
    tables = {
        "items": [("id", "size", "day"), *((names[n], n + 0.25, days[n]) for n in range(5))],
        "pairs": [
            ("item_a", "item_b", "diff"),
            *((names[a], names[b], (b - a) / 4) for a, b in ranks),
        ],
        "labels": [("id", "label"), *((names[n], n % 2) for n in range(5))],
    }
    paths = {n: saved(tmp_path / f"{n}.csv", rows, code_page, **form) for n, rows in tables.items()}
    items = read_items(paths["items"])
    size, day = (items.features[column] for column in items.features)
    assert (items.ids.tolist(), numbers.parse(size)[-1]) == (names, 4.25)
    assert dates.parse(day, dates.order_shown(day)).tolist() == list(range(19735, 19740))
    judgments = read_pairs(paths["pairs"], items).judgments
    assert list(map(tuple, judgments.rows)) == ranks
    assert judgments.answer.tolist() == [(b - a) / 4 for a, b in ranks]
    labelled = read_labels(paths["labels"], items)
    assert (labelled.items.ids.tolist(), labelled.labels.tolist()) == (names, [0, 1, 0, 1, 0])


def test_a_named_code_page_is_used_unless_the_file_is_in_unicode(file):
    for encoding in ("cp1252", "utf-8", "utf-16"):
        path = file("id,x\nèè,1\n".encode(encoding))
        assert read_items(path, Options(encoding="cp1252")).ids.tolist() == ["èè"]


def test_a_list_between_commas_does_not_make_points_thousands_separators(file):
    rows = 'id,kg,sizes\np,1.250,"3,7"\nq,{},"4,8"\n'
    assert numbers.parse(read_items(file(rows.format("2.500"))).features.kg)[0] == 1.25
    unclear = file(rows.format(950))
    with pytest.raises(InputError, match="row 2, column 'kg'"):
        numbers.parse(read_items(unclear).features.kg)
    assert numbers.parse(read_items(unclear, Options(decimal=",")).features.kg)[0] == 1250


def test_a_list_of_names_with_commas_is_asked_about(file):
    path = file("Smith, John\nJones, Mary\nLee, Ann\n", "names.txt")
    with pytest.raises(InputError, match="--no-header"):
        read_items(path)
    assert read_items(path, Options(no_header=True)).features.item.iloc[0] == "Smith, John"
