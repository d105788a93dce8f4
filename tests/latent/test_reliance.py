"""How a column's encoder and its built-in features share the work."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from confdiff_jax.analysis.features import Block, Features
from confdiff_jax.analysis.fitting.learners.gaussian_process import ProcessScorer
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.judgments import Judgments

JUDGED, NEW = slice(150), slice(150, None)


def drawn(seed):
    """Returns 450 items' words, and four layers that are noisy views of five other traits."""
    rng = np.random.default_rng(seed)
    words, traits = rng.random((450, 12)) < 0.3, rng.normal(size=(450, 5))
    layers = [
        normalize(20 + traits @ rng.normal(size=(5, 30)) + rng.normal(size=(450, 30)))
        for _ in range(4)
    ]
    blocks = [Block("text", "words", sparse.csr_array(words, dtype=np.float32))]
    blocks += [Block("text", "pretrained", layer.astype(np.float32)) for layer in layers]
    return blocks, {"words": 4.0 * words[:, 0] - 4 * words[:, 1], "traits": 2 * traits[:, 0]}


def correlation(blocks, truth, among=np.s_[:]):
    """Returns how well 150 picks score new items."""
    rng, features = np.random.default_rng(0), Features(np.empty((450, 0)), tuple(blocks))
    rows = rng.integers(150, size=(150, 2))
    answers = Judgments.of(rows, np.sign(np.diff(truth[rows])[:, 0] + rng.logistic(size=150)))
    model = LatentModel.fit(ScorePrior.of(150, features.take(JUDGED), answers=answers), answers)
    scores = ProcessScorer._of(model, model.for_new_items()).score(features.take(NEW))
    return np.corrcoef(scores[among], truth[NEW][among])[0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_whichever_side_knows_nothing_costs_next_to_nothing(seed):
    blocks, truths = drawn(seed)
    for name, knowing in (("words", blocks[:1]), ("traits", blocks[1:])):
        alone = correlation(knowing, truths[name])
        assert alone > 0.8 and correlation(blocks, truths[name]) > alone - 0.01


def test_texts_are_learned_among_blank_cells_and_all_may_be_blank():
    (words, *layers), truths = drawn(0)
    is_written = np.arange(450) % 4 > 0
    layers = [layer._replace(values=layer.values * is_written[:, None]) for layer in layers]
    assert correlation([words, *layers], truths["traits"] * is_written, is_written[NEW]) > 0.85
    blank = [layer._replace(values=0 * layer.values) for layer in layers]
    assert correlation([words, *blank], truths["words"]) > 0.8
