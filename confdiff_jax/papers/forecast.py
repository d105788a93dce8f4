"""An experiment's count of operations, from which its time is forecast."""

from confdiff_jax.papers import presets, tuning
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.task import USES_LABELLER
from confdiff_jax.training.cost import cost_of


def expected_flops(
    config: Config,
    item_shape: tuple[int, ...],
    split: tuple[int, int],
    *,
    with_labeller: bool = True,
) -> float:
    """Takes a resolved config, and the numbers of training and test rows. It needs no data."""
    method, (training_rows, test_rows) = presets.method_of(config), split
    fits = 1 + config.rescale + bool(config.no_prior and config.held_out)
    if config.tune:
        fits += len(tuning.grid(config, method)) * (tuning.FOLDS - 1)
    drawn = 2 * (config.pairs or 0) * config.pair_share
    tested = min(test_rows, config.test_items or test_rows)
    # Scoring an item is a third of the work of training on it.
    passes = (config.epochs or 0) * (fits * drawn + tested / 3)
    if with_labeller and method.data in USES_LABELLER:
        labelled = min(training_rows, config.labeller_items or training_rows)
        passes += config.labeller_epochs * labelled
    return config.seeds * passes * cost_of(presets.model_of(config), item_shape).flops
