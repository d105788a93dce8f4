"""scikit-learn's conventions, and its own checks of them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.utils import check_consistent_length, estimator_checks, get_tags

from confdiff_jax import ConfDiffClassifier, InputError
from tests.warned import allowing

ABOUT_LABELS = "It tests how labels are read, and the estimator takes differences."
ABOUT_WORDS = "The input is refused as it should be, but in words about pairs and items."
EXCLUDED = {
    "check_classifiers_classes": "The classes are always 0 and 1, since no labels name them.",
    "check_classifiers_regression_target": "Differences are continuous by nature.",
    "check_classifier_not_supporting_multiclass": ABOUT_LABELS,
    "check_supervised_y_2d": ABOUT_LABELS,
    "check_supervised_y_no_nan": ABOUT_LABELS,
    "check_requires_y_none": ABOUT_LABELS,
    "check_estimators_empty_data_messages": ABOUT_WORDS,
    "check_fit2d_1sample": ABOUT_WORDS,
    "check_array_api_input": "It runs only in SciPy's array API mode, which we do not support.",
    "check_dtype_object": "It wants a TypeError, and all bad input is an InputError.",
}


class FromLabels(ConfDiffClassifier):
    """Turns `(X, y)` into pairs. `X` is passed on as it is, so the checks reach our own code.

    It has no `sample_weight`, which leaves those checks out: ours weighs pairs, and not items.
    """

    def fit(self, X, y):
        y = np.asarray(y)
        check_consistent_length(X, y)
        rows = np.random.default_rng(0).integers(len(y), size=(60, 2))
        return super().fit(rows, np.diff(1.0 * (y == y.max())[rows])[:, 0], items=X)

    def score(self, X, y):
        return np.mean(self.predict(X) == y)


ESTIMATOR = FromLabels(model="gp", amounts="probabilities")
CHECKS = [
    (estimator, check)
    for estimator, check in estimator_checks.estimator_checks_generator(ESTIMATOR)
    if check.func.__name__ not in EXCLUDED
]


# The checks have a few items each, which are often noise.
@allowing("few pairs", "no signal", "untested", "wide prior")
@pytest.mark.parametrize(("estimator", "check"), CHECKS, ids=[c.func.__name__ for _, c in CHECKS])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_the_tags_say_that_it_is_binary():
    assert not get_tags(ConfDiffClassifier()).classifier_tags.multi_class


@allowing("few pairs", "no signal", "wide prior", "grades", "no cut")
def test_the_columns_are_recorded_for_each_kind_of_items_and_after_loading(tmp_path):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(30, 3)), rng.integers(30, size=(40, 2))
    images = rng.integers(256, size=(30, 4, 4), dtype=np.uint8)
    frame = pd.DataFrame(X, columns=list("xyz")).assign(constant=1)
    classifier = ConfDiffClassifier(model="gp")  # One for all, so that a stale value would show.
    for items, count, names in [
        (frame, 4, ["x", "y", "z", "constant"]),
        (X, 3, []),
        (images, None, []),
        (pd.DataFrame({"vector": list(X)}), 1, ["vector"]),
        (pd.DataFrame(X), 3, []),
        ([Image.fromarray(image) for image in images], None, []),
        (sparse.csr_array(X), 3, []),
    ]:
        classifier.fit(rows, rng.uniform(-1, 1, 40), items).save(tmp_path)
        for each in (classifier, ConfDiffClassifier.load(tmp_path)):
            assert getattr(each, "n_features_in_", None) == count
            assert list(getattr(each, "feature_names_in_", [])) == names
    with pytest.raises(InputError, match=r"X has 2 features, but .* is expecting 3"):
        classifier.score(X[rows, :2], np.zeros(40))
