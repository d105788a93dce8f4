"""The experiment on a researcher's own data: how they are read, split, refused and stored."""

import json
import pickle
import re
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax import Config, InputError, Result, run
from confdiff_jax.papers import datasets, identity
from confdiff_jax.papers.experiment import Experiment

X = np.random.default_rng(0).normal(size=(200, 3))
Y = np.where(X[:, 0] > 0, "yes", "no")
TABLE = pd.DataFrame(X * [100, 1, 0.01] + 1000, columns=list("abc")).assign(label=Y)
SMALL = {"model": "linear", "seeds": 2, "epochs": 12, "lr": 0.1, "quiet": True}
FLAGS = "--model linear --seeds 2 --epochs 12 --lr 0.1"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepared(dataset, **fields):
    return Experiment.prepare(Config(dataset=dataset, **{"seeds": 1} | fields))


def key(dataset, **fields):
    return identity.digest(identity.settings(prepared(dataset, **fields).config))


def write_pictures(folder, count=20):
    rng = np.random.default_rng(0)
    for name, colour in (("leaf", (20, 160, 20)), ("rose", (160, 20, 20))):
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            pixels = np.uint8(colour + rng.integers(90, size=(9 + number, 12, 3)))
            Image.fromarray(pixels).save(
                Path(folder, name, f"{number}.{'png' if number else 'jpg'}")
            )


def test_a_messy_table_trains_and_its_stored_networks_take_it_as_it_was_given(confdiff):
    rng = np.random.default_rng(1)
    table = TABLE.drop(columns="label").assign(
        id=range(200),
        b=np.where(rng.random(200) < 0.2, np.nan, TABLE.b),
        town=rng.choice(["Köln", "Gießen"], 200),
        seen=pd.date_range("2024-01-01", periods=200).strftime("%d.%m.%Y"),
        note=[f"a note on case {number} of many" for number in range(200)],
        size=np.where(Y == "yes", "Large", rng.choice(["small", "medium"], 200)),
    )
    table.to_csv("t.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    flags = f"--col-label SIZE --positive-classes large --ignore note {FLAGS} --out o"
    printed = confdiff(f"run --dataset t.csv {flags}")
    assert all(fact in printed.stderr for fact in ("'Large'", "paper", "linear", "simulated"))
    result = Result.load("o")
    assert result.accuracy.mean > 0.8
    module, variables = result.model(seed=1)
    for items in ("t.csv", table.iloc[:, ::-1]):
        probability, rows = result.predict_proba(items, seed=1)[:, 1], result.test_rows(seed=1)
        right = (probability >= 0.5) == (Y == "yes")
        assert np.float32(right[rows].mean()) == result.diagnostics["last_epoch_accuracy"][1]
        np.testing.assert_array_equal(module.apply(variables, items) >= 0, probability >= 0.5)
    with pytest.raises(InputError, match="'town'"):
        result.predict_proba(table.drop(columns="town"))
    inputs = module.as_inputs(table)
    np.testing.assert_array_equal(module.apply(variables, inputs), module.apply(variables, table))
    with pytest.raises(InputError, match="DataFrame"):
        result.predict_proba(np.zeros(inputs.shape))


def test_a_folder_of_pictures_trains_and_predicts_for_files_and_arrays(confdiff):
    write_pictures("plants")
    chosen = prepared("plants").config
    assert (chosen.preset, chosen.model, chosen.flip) == ("fast", "convnet", False)
    confdiff("run --dataset plants --model linear --seeds 1 --picture-size 4 --out o")
    result = Result.load("o")
    assert result.accuracy.mean == 1 and not result.warnings
    assert result.predict_proba("plants").argmax(axis=1).tolist() == [0] * 20 + [1] * 20
    rose = Image.open("plants/rose/3.png")
    for items in ([rose], np.array([rose]), np.array([rose]) / 255):
        np.testing.assert_array_equal(
            result.predict_proba(items), result.predict_proba(["plants/rose/3.png"])
        )


def test_pendigits_as_a_file_sets_the_same_task_as_the_benchmark(data_dir):
    data = datasets.load("pendigits", data_dir=data_dir)
    pd.DataFrame(data.items).add_prefix("x").assign(digit=data.classes).to_csv("p.csv", index=False)
    own = prepared("p.csv", col_label="digit", positive_classes=[0, 2, 4, 6, 8], pairs=2500)
    benchmark = prepared("pendigits", data_dir=data_dir)
    np.testing.assert_array_equal(own.items, benchmark.items)
    (ours,), (theirs,) = own.tasks, benchmark.tasks
    np.testing.assert_array_equal(ours.drawn, theirs.drawn)
    np.testing.assert_array_equal(ours.test.rows, theirs.test.rows)
    np.testing.assert_allclose([ours.offset, ours.scale], [theirs.offset, theirs.scale], rtol=1e-4)
    ours, theirs = (identity.settings(each.config).items() for each in (own, benchmark))
    differing = {name for name, value in ours if (name, value) not in theirs}
    assert differing == {"dataset", "dataset_content", "positive_classes"}


def test_the_test_items_change_nothing_that_is_learned():
    first = run(Config(dataset=(X, Y), **SMALL))
    changed = X.copy()
    changed[first.test_rows(seed=1)] = 1e6
    second = run(Config(dataset=(changed, Y), **SMALL))
    np.testing.assert_array_equal(first.predict_proba(X, seed=1), second.predict_proba(X, seed=1))
    assert not np.allclose(first.predict_proba(X, seed=0), second.predict_proba(X, seed=0))


def test_a_category_that_only_test_items_have_is_shut_out():
    table = TABLE.assign(town=["old", "older"] * 80 + ["new"] * 40)
    (task,) = prepared(table.assign(split=["train"] * 160 + ["test"] * 40)).tasks
    assert task.scale[3:].tolist() == [0, 1, 1] and not task.offset[3:].any()


def test_every_form_of_the_data_gives_the_same_items_and_keeps_its_own_split():
    is_test = np.arange(200) % 4 == 0
    train, test = (X[~is_test], Y[~is_test]), (X[is_test], Y[is_test])
    table = (
        pd.DataFrame(X).add_prefix("x").assign(target=Y, part=np.where(is_test, "Test", "train"))
    )
    table.to_parquet("t.parquet")
    np.savez("keras.npz", x_train=train[0], y_train=train[1], x_test=test[0], y_test=test[1])
    np.savez(
        "other.npz",
        train_images=train[0],
        train_labels=train[1][:, None],
        val_images=test[0],
        val_labels=test[1][:, None],
    )
    frames = tuple((pd.DataFrame(items), pd.Series(labels)) for items, labels in (train, test))
    for form in ((train, test), frames, table, "t.parquet", "keras.npz", Path("other.npz")):
        experiment = prepared(form, preset="release")
        np.testing.assert_array_equal(experiment.items, np.float32([*train[0], *test[0]]))
        (task,) = experiment.tasks
        assert task.positive.tolist() == [label == "yes" for label in (*train[1], *test[1])]
        assert task.drawn.max() < 150 <= task.test.rows[task.test.mask].min()


def test_folders_named_train_and_test_are_the_split():
    write_pictures("plants/train")
    write_pictures("plants/test", 3)
    data = prepared("plants").dataset
    assert (data.class_names, data.train_size, len(data.items)) == (("leaf", "rose"), 40, 46)
    assert data.source_rows[40:].tolist() == list(range(6))  # By name, test comes first.


def test_a_table_may_name_its_pictures():
    write_pictures("plants")
    paths = sorted(Path("plants").glob("*/*"))
    table = pd.DataFrame({"file": map(str, paths), "label": [path.parent.name for path in paths]})
    np.testing.assert_array_equal(prepared(table).items, prepared("plants").items)
    cells = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    table.assign(file=cells).to_parquet("hub.parquet")
    Path("plants/rose/.hidden").mkdir()
    Path("plants/rose/.hidden/a.gif").touch()
    np.testing.assert_array_equal(prepared("hub.parquet").items, prepared("plants").items)
    with pytest.raises(InputError, match=r"'height'.*--ignore"):
        prepared(table.assign(height=range(40)))


def test_a_column_that_renames_the_labels_is_left_out_unless_asked_for(capsys):
    table = TABLE.assign(code=(Y == "yes") * 7)
    assert prepared(table).items.shape == (200, 3)
    assert "'code'" in capsys.readouterr().err
    assert prepared(table, kinds={"code": "number"}).items.shape == (200, 4)
    assert prepared((table[::-1], table.label[::-1]), ignore="c").items.shape == (200, 2)


@pytest.mark.parametrize(
    ("classes", "fields", "expected"),
    [
        ((0, 1), {"prior": 0.3}, ["1"]),
        (("-", "+"), {"prior": 0.3}, ["+"]),
        ((False, True), {"prior": 0.3}, ["true"]),
        (("dog", "cat"), {}, ["dog"]),
        (("none", "mild"), {"positive_classes": "Mild"}, ["mild"]),
        ((10.0, 9.0, 2.0), {"positive_classes": np.array([10, 2])}, ["2", "10"]),
    ],
)
def test_the_positive_classes(classes, fields, expected):
    config = prepared((X, np.resize(classes, 200)), **fields).config
    assert list(config.positive_classes) == expected


def test_rare_positives_give_fewer_pairs_and_the_same_to_every_method():
    labels = np.arange(200) < 30
    pairs = {prepared((X, labels), method=m).config.pairs for m in ("confdiff-abs", "pcomp-abs")}
    assert pairs == {24}  # Four fifths of the 30 are for training.


def test_the_key_follows_the_content_and_not_how_it_is_stored():
    TABLE.to_csv("t.csv", index=False)
    original = key("t.csv")
    Path("moved").mkdir()
    TABLE.assign(id=range(200)).to_csv("moved/t.csv", sep=";", index=False)
    assert key("moved/t.csv", col_label="label") == original
    for column, value in (("a", 5.0), ("label", {"yes": "no", "no": "yes"}[Y[0]])):
        edited = TABLE.copy()
        edited.loc[0, column] = value
        edited.to_csv("t.csv", index=False)
        assert key("t.csv") != original


def test_a_comparison_and_a_grid_run_on_a_file_and_again_after_an_edit(confdiff):
    TABLE.to_csv("t.csv", index=False)
    methods = "--method confdiff-abs --method oracle-hard"
    compared = json.loads(confdiff(f"run --dataset t.csv {methods} {FLAGS} --json").stdout)
    assert min(each["accuracy"]["mean"] for each in compared["methods"]) > 0.8

    line = "reproduce methods --dataset t.csv --method oracle-hard --seeds 1 --epochs 20 --out grid"
    table = confdiff(line).stdout
    assert "t.csv" in table and "Pendigits" not in table and "published" not in table
    assert [path.name for path in Path("grid").glob("*.md")] == ["methods-t-csv.md"]
    assert confdiff(f"{line} --no-run").stdout == table
    assert confdiff(f"{line} --dry-run").stdout.startswith("0 of 1")
    TABLE[1:].to_csv("t.csv", index=False)
    assert confdiff(f"{line} --dry-run").stdout.splitlines()[-1].startswith("1 of 1")
    assert "oracle-hard" in table and "oracle-hard" not in confdiff(f"{line} --no-run").stdout


@pytest.mark.parametrize("target", ["figure1", "judges", "beyond"])
def test_each_shape_of_grid_takes_a_file_beside_a_benchmark(confdiff, target):
    TABLE.to_csv("t.csv", index=False)
    listed = confdiff(f"reproduce {target} --dataset t.csv --dataset letter --dry-run").stdout
    assert listed.count("t.csv-") == listed.count("letter-") > 0


@pytest.mark.parametrize(
    ("table", "flags", "facts"),
    [
        (TABLE.assign(label="yes"), "", "t.csv.*one class.*'yes'"),
        (TABLE.assign(label=["yes", "no", None, "NA"] * 50), "", "row 4, column 'label'.*100 of"),
        (TABLE.rename(columns={"label": "kind"}), "", "'kind'.*--col-label"),
        (TABLE.assign(label=list("abcd") * 50), "", "'a', 'b', 'c', 'd'.*--positive-classes"),
        (TABLE.assign(label=list("ab") * 100), "--prior 0.2", "--positive-classes"),
        (TABLE, "--positive-classes maybe", "'maybe'.*'no', 'yes'"),
        (TABLE, "--positive-classes yes,no", "not all"),
        (TABLE.assign(label=np.arange(200) < 6), "", "--prior of 0.5.* 4 positive.*0.03"),
        (TABLE, "--prior 0.001", "--prior of 0.001"),
        (TABLE, "--pairs 500", "500 pairs"),
        (TABLE.assign(split=["train", "test", "train", "x"] * 50), "", "row 5, column 'split'"),
        (TABLE.assign(split=np.where(Y == "no", "train", "test")), "", "test.*yes"),
        (TABLE.assign(part=["train", "test", "train", "tset"] * 50), "", "row 5, column 'part'"),
        (TABLE.assign(label=[*Y[1:], "ja"], set=["train", "test"] * 100), "", "test.*'ja'"),
        (TABLE.assign(a=[1e300, *range(199)]), "", "row 2, column 'a'"),
        (TABLE, "--ignore d", "--ignore.*'d'"),
        (TABLE, "--picture-size 8", "--picture-size"),
        (TABLE, "--dataset digits --col-label label", "--col-label.*digits"),
    ],
)
def test_a_bad_table_is_refused_before_any_compiling(confdiff, compilations, table, flags, facts):
    table.to_csv("t.csv", index=False)
    message = confdiff(f"run --dataset t.csv {flags}", code=2).stderr
    assert re.search(facts, message)
    assert not compilations and not Path("runs").exists()


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda: Path("plants/rose/4.png").write_bytes(b"\x89PNG\r\n"), "rose/4.png"),
        (lambda: Path("plants/rose/4.bmp").touch(), "rose/4.bmp"),
        (lambda: shutil.copy("plants/rose/4.png", "plants"), "plants/4.png"),
        (lambda: Path("plants/tulip").mkdir(), "plants/tulip"),
        (lambda: Path("plants/tulip").symlink_to("rose"), "plants/tulip"),
        (lambda: shutil.rmtree("plants/rose"), "'leaf'"),
        (lambda: shutil.copytree("plants/rose", "plants/Rose"), "case"),
        (lambda: write_pictures("plants/train", 1), "plants/leaf"),
    ],
)
def test_a_bad_folder_is_refused_before_any_compiling(confdiff, compilations, spoil, named):
    write_pictures("plants")
    spoil()
    assert named in confdiff("run --dataset plants", code=2).stderr
    assert not compilations


@pytest.mark.parametrize(
    ("dataset", "facts"),
    [
        (X, r"\(X, y\)"),
        ((X, Y[1:]), r"200.*\(199,\)"),
        ((X, np.eye(2)[[0, 1] * 100]), r"\(200, 2\)"),
        ((X, [np.nan, 1.0, 0.0, 1.0] * 50), "row 0.*missing"),
        ((np.where(X > 3, np.inf, X), Y), "infinite"),
        ((np.zeros((200, 3, 8, 8)), Y), "moveaxis"),
        (((X, Y), (X[:, :2], Y)), r"\(3,\).*\(2,\)"),
    ],
)
def test_bad_arrays_are_refused(dataset, facts):
    with pytest.raises(InputError, match=facts):
        prepared(dataset)


def test_an_archive_is_never_unpickled_and_its_arrays_are_not_guessed():
    np.savez("objects.npz", X=X, y=Y.astype(object))
    Path("pickle.npz").write_bytes(pickle.dumps({"X": X, "y": Y}))
    np.savez("named.npz", embeddings=X, species=Y)
    np.savez("split.npz", X=X, y=Y, Xtest=X, ytest=Y)
    np.savez("empty.npz")
    causes = {"objects": "objects", "pickle": "objects", "named": "--col-label"}
    for name, facts in (causes | {"split": "'Xtest'", "empty": "X and y"}).items():
        with pytest.raises(InputError, match=f"{name}.npz.*{facts}"):
            prepared(f"{name}.npz")
    assert prepared("named.npz", col_label="species").items.shape == (200, 3)


def test_the_caller_s_arrays_are_left_as_they_were():
    items = X.astype(np.float32)
    prepared((items, Y))
    assert items.flags.writeable


def test_a_labeller_that_learned_nothing_is_warned_of():
    assert not run(Config(dataset=(X, Y), **SMALL)).warnings
    (warning,) = run(Config(dataset=(X, np.roll(Y, 1)), **SMALL)).warnings
    assert "--labeller-epochs" in warning


def test_a_class_may_be_called_train_and_outputs_stay_out_of_the_folder(confdiff, monkeypatch):
    write_pictures("things")
    Path("things/rose").rename("things/train")
    assert prepared("things").dataset.class_names == ("leaf", "train")
    monkeypatch.chdir("things")
    for command in ("run", "reproduce beyond"):
        assert "--out" in confdiff(f"{command} --dataset .", code=2).stderr


def test_images_of_bytes_are_not_scored_on_another_scale():
    images = np.uint8(np.clip(X[:, :1, None] * 40 + 128, 0, 255)).repeat(2, axis=1)
    result = run(Config(dataset=(images, Y), **SMALL))
    np.testing.assert_array_equal(result.predict_proba(images * 1.0), result.predict_proba(images))
    for array in (np.asarray, jnp.asarray):
        with pytest.raises(InputError, match="255"):
            result.predict_proba(array(images / 255))
