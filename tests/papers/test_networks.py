"""What a run gives back besides its accuracy: its networks, and each epoch's figures."""

import contextlib
import dataclasses
import json
import operator
import pickle
import re
import runpy
import struct
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import linen as nn
from scipy import sparse
from sklearn.datasets import load_digits
from tensorboardX.proto.event_pb2 import Event

from confdiff_jax import ConfDiffClassifier, Config, InputError, Method, Result, models, run
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.task import examples_of
from confdiff_jax.training import loop
from confdiff_jax.training.methods import find_method

ROOT = Path(__file__).parents[2]
X, DIGIT = load_digits(return_X_y=True)
EVEN = DIGIT % 2 == 0
SMALL = Config(model="linear", epochs=12, seeds=2, lr=0.03, quiet=True)


def small(**fields):
    return dataclasses.replace(SMALL, **fields)


def accuracies(result, predict):
    seeds = range(result.config["seed"], result.config["seed"] + result.config["seeds"])
    right = [(predict(seed) == EVEN)[result.test_rows(seed)] for seed in seeds]
    return pytest.approx([each.mean() for each in right], abs=1e-7)  # One item is 0.003.


@pytest.mark.parametrize(
    "fields",
    [
        {"seed": 3},
        {"method": "bradley-terry", "prior": 0.3},  # It has a threshold.
        {"preset": "fast", "model": models.MLP((16,)), "precision": "bfloat16"},
    ],
)
def test_the_stored_networks_reproduce_the_test_accuracy(fields, tmp_path):
    trained = run(small(**fields))
    trained.save(tmp_path / "a.json")
    for result in (
        Result.load(tmp_path / "a.json", fields.get("model")),
        pickle.loads(pickle.dumps(trained)),
    ):
        reported = result.diagnostics.get("last_epoch_accuracy", list(result.accuracy.per_seed))

        def from_flax(seed, result=result):
            module, variables = result.model(seed)
            return np.asarray(jax.jit(module.apply)(variables, X)) >= 0

        assert reported == accuracies(result, from_flax)
        assert reported == accuracies(
            result, lambda s, r=result: r.predict_proba(X, s)[:, 1] >= 0.5
        )
    module, variables = trained.model()
    _, updated = module.apply(variables, X[:8], train=True, mutable=["batch_stats"])
    assert updated.keys() == variables.keys() & {"batch_stats"}
    fresh = jax.eval_shape(module.init, jax.random.key(0), X[:2])
    assert jax.tree.structure(fresh) == jax.tree.structure(variables)
    np.testing.assert_allclose(trained.predict_proba(sparse.csr_matrix(X)).sum(axis=1), 1)
    assert trained.predict_proba(X[:0]).shape == (0, 2)


def test_the_docs_go_on_in_plain_flax(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, names = "\n".join(blocks("docs/experiments.md", "python")), {}
    assert program.count("epochs=30") == 1
    exec(program.replace("epochs=30", "epochs=2, seeds=1, model='linear'"), names)
    before = names["result"].model()[1]
    assert float(names["loss"](names["params"])) < float(names["loss"](before["params"]))


def test_wrong_items_and_seeds_are_refused():
    result = run(SMALL)
    for arguments, facts in (((X[:, 1:],), r"63\).*64"), ((X, 2), "2.*0, 1"), (([["a"]],), "'a'")):
        with pytest.raises(InputError, match=facts):
            result.predict_proba(*arguments)


def test_a_stored_result_never_chooses_code_to_import(tmp_path):
    run(SMALL).save(path := tmp_path / "a.json")
    stored = json.loads(path.read_text())
    stored["config"]["model"] = "my_module:mine"
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"my_module:mine.*Result\.load"):
        Result.load(path).model()
    with pytest.raises(InputError, match="MLP"):
        Result.load(path, models.MLP()).model()
    assert isinstance(Result.load(path, models.Linear()).model()[0], nn.Module)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_lost_networks_are_named_and_come_back_from_the_checkpoints(tmp_path, spoil):
    expected = run(small(out=tmp_path)).predict_proba(X)
    np.testing.assert_array_equal(run(small(out=tmp_path)).predict_proba(X), expected)
    (networks,) = tmp_path.glob("*.npz")
    spoil(networks)
    with pytest.raises(InputError, match=f"{networks.name}.*result.json"):
        Result.load(tmp_path).predict_proba(X)
    (tmp_path / "result.json").unlink()
    run(small(out=tmp_path))
    np.testing.assert_array_equal(Result.load(tmp_path).predict_proba(X), expected)


def test_on_epoch_gets_the_method_s_history_and_compiles_nothing_more(compilations):
    expected, seen = run(SMALL), []
    compilations.clear()
    assert run(SMALL, on_epoch=seen.append).accuracy == expected.accuracy
    assert not compilations
    assert seen == [
        {"stage": "method", "epoch": epoch + 1, "seeds": [0, 1]}
        | {name: curve[epoch].tolist() for name, curve in expected.history.items()}
        for epoch in range(12)
    ]


def logged(folder, tag):
    """Reads TFRecord files: a length, its checksum, an event, and its checksum."""
    values = {}
    for path in sorted(folder.iterdir()):
        content = path.read_bytes()
        while content:
            (length,) = struct.unpack_from("<Q", content)
            event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
            values[event.step] = {each.tag: each.simple_value for each in event.summary.value}
    return [values[step][tag] for step in range(1, max(values) + 1)]


@pytest.mark.parametrize("stops_after", [0, 5, 12])
def test_tensorboard_gets_every_epoch_whenever_it_is_asked_for(tmp_path, monkeypatch, stops_after):
    def stop(figures):
        if stops_after == figures["epoch"] - 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0 if stops_after == 5 else 60)
    with contextlib.suppress(KeyboardInterrupt):
        run(small(out=tmp_path, labeller_epochs=1), on_epoch=stop)
    result = run(small(out=tmp_path, labeller_epochs=1, tensorboard=True))
    for tag, curve in result.history.items():
        assert logged(tmp_path / "tensorboard/method/seed-1", tag) == curve[:, 1].tolist()
    with pytest.raises(InputError, match="out"):
        run(small(tensorboard=True))


def test_the_example_learns_from_similarities_without_a_prior(confdiff, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    source = (ROOT / "experiments/similarity.py").read_text()
    (line,) = re.findall("confdiff (run .*)", source)
    flags = "--model linear --epochs 40 --seeds 2 --lr 0.03 --dataset gaussians --json"
    without, with_both = json.loads(confdiff(f"{line} {flags}").stdout)["methods"]
    assert np.all(np.less(*(each["diagnostics"]["excess_risk"] for each in (with_both, without))))
    assert len(source.splitlines()) < 40


@pytest.mark.parametrize("fields", [{"sort_pairs": True, "held_out": 0.2}, {}])
def test_annotations_stay_with_their_items_when_pairs_are_sorted_or_held_out(fields):
    views = {name: operator.attrgetter(name) for name in ("confidence", "labels", "items")}
    data = "confdiff" if fields else "pcomp"
    method = Method("mine", find_method("confdiff-abs").risk, data=data, annotations=views)
    experiment = Experiment.prepare(small(method=method, **fields))
    task, confidence = experiment.tasks[0], np.linspace(0, 1, len(X))
    parts = examples_of(experiment.config, task, method, confidence[task.drawn], experiment.items)
    assert method.uses_labeller and parts[0].target.any() == bool(fields)
    for examples in filter(None, parts):
        for name, known in (("confidence", confidence), ("labels", EVEN), ("items", X)):
            np.testing.assert_array_equal(examples.annotations[name], known[examples.rows])


def test_a_bad_annotation_is_named_and_the_estimator_refuses_any():
    example = runpy.run_path(str(ROOT / "experiments/similarity.py"))["method"]
    for annotate in (lambda view: 1.0, lambda view: view.confidence * np.nan):
        with pytest.raises(InputError, match="'similarity'"):
            run(small(method=dataclasses.replace(example, annotations={"similarity": annotate})))
    with pytest.raises(InputError, match="annotations"):
        ConfDiffClassifier(method=example).fit(X[:100].reshape(50, 2, -1), np.linspace(-1, 1, 50))
