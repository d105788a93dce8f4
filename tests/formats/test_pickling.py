"""A pickle must not depend on where the fitted model's classes are."""

import copy
import gzip
import io
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import confdiff_jax
from confdiff_jax import ConfDiffClassifier, InputError, ItemKFold, models
from confdiff_jax.classifier import saved
from confdiff_jax.migrations import addresses
from tests.warned import allowing

PICKLES = sorted(Path(__file__).parent.glob("release-0.[12].0/pickles/*.pkl.gz"))
PUBLIC = {*confdiff_jax.__all__, *models.__all__}


def our_classes_in(content):
    """Returns the module and name of each class of this package that a pickle names."""
    found = set()

    class Recording(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("confdiff_jax.") and name not in PUBLIC:
                found.add((module.removeprefix("confdiff_jax."), name))
            return super().find_class(module, name)

    return Recording(io.BytesIO(content)).load(), found


@pytest.fixture(scope="module")
def fitted(world):
    x, _, rows, c = world(200, 600)
    items = pd.DataFrame(x, columns=list("abc"))
    classifier = ConfDiffClassifier(model="gp", kinds={"a": "number"})
    return classifier.fit(rows, c, items), items, rows, c


def test_old_pickles_name_only_classes_with_stand_ins_and_new_ones_name_none():
    tables = (addresses.OBJECTS, addresses.TUPLES)
    known = {(module, name) for t in tables for module, names in t.items() for name in names}
    assert PICKLES
    for path in PICKLES:
        stored, named = our_classes_in(gzip.decompress(path.read_bytes()))
        assert named and named <= known
        assert our_classes_in(pickle.dumps(stored["estimator"]))[1] == set()


def test_old_pickles_convert_when_every_module_or_every_name_has_gone(tmp_path):
    """In a package without those classes, they must give what they give with today's classes."""
    package, source = tmp_path / "confdiff_jax", Path(confdiff_jax.__file__).parent
    for kept in ("_support", "migrations", "models"):
        shutil.copytree(source / kept, package / kept)
    for kept in source.glob("*.py"):
        shutil.copy(kept, package)
    (package / "classifier").mkdir()
    for empty in ("__init__.py", "metrics.py", "learners/network_scorer.py"):
        (package / empty).parent.mkdir(exist_ok=True)
        (package / empty).touch()
    (package / "classifier/estimator.py").write_text(
        "import confdiff_jax.metrics\n"
        "from confdiff_jax.migrations import addresses, pickles\n"
        "addresses.install()\n"
        "class ConfDiffClassifier:\n"
        "    def __setstate__(self, state): self.state = pickles.upgraded(state)\n"
    )
    script = (
        "import gzip, pickle, sys\n"
        "states = [pickle.load(gzip.open(path))['estimator'].state for path in sys.argv[1:]]\n"
        "pickle.dump(states, sys.stdout.buffer)\n"
    )
    paths = [path for path in PICKLES if path.name != "own-module.pkl.gz"]  # It needs `Method`.
    output = subprocess.check_output([sys.executable, "-c", script, *paths], cwd=tmp_path)
    for path, state in zip(paths, pickle.loads(output), strict=True):
        converted = ConfDiffClassifier()
        converted.__setstate__(state)
        direct = pickle.loads(gzip.decompress(path.read_bytes()))["estimator"]
        first, second = (each.__getstate__()[saved.PICKLE_KEY] for each in (converted, direct))
        assert first["record"] == second["record"]
        np.testing.assert_equal(first["arrays"], second["arrays"])


def test_copies_predict_the_same_bits_and_keep_other_attributes(fitted, tmp_path):
    classifier, items, rows, c = fitted
    classifier.owner = "ann"
    joblib.dump(classifier, tmp_path / "model.joblib")
    for other in (
        copy.deepcopy(classifier),
        pickle.loads(pickle.dumps(classifier, protocol=0)),
        joblib.load(tmp_path / "model.joblib", mmap_mode="r"),
    ):
        assert vars(other).keys() == vars(classifier).keys()
        assert (other.owner, other.summary_) == ("ann", classifier.summary_)
        np.testing.assert_array_equal(other.predict_proba(items), classifier.predict_proba(items))
        assert other.score(rows, c, items) == classifier.score(rows, c)


@allowing("wide prior", "no cut")
def test_a_search_scores_without_its_items_but_its_pickle_holds_none_of_them(fitted):
    classifier, items, rows, c = fitted
    search = GridSearchCV(classifier, {"random_state": [0]}, cv=ItemKFold(2))
    content = pickle.dumps(search.fit(rows, c, items=items))
    assert sum(value.tobytes() in content for value in items.a.to_numpy()) == 0
    assert pickle.loads(content).best_estimator_.score(rows, c, items) == search.score(rows, c)
    with pytest.raises(InputError, match="items="):
        pickle.loads(content).score(rows, c)


def test_a_pickle_from_a_newer_release_is_refused(fitted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "VERSION", saved.VERSION + 1)
        content = pickle.dumps(fitted[0])
    with pytest.raises(InputError, match="Upgrade confdiff-jax"):
        pickle.loads(content)
