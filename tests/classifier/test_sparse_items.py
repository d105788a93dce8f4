import numpy as np
import pytest
from scipy import sparse

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax.analysis.tables import limits
from tests.warned import allowing


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
@allowing("wide prior", "grades")
def test_sparse_items_give_what_dense_ones_do(form, monkeypatch):
    rng = np.random.default_rng(0)
    x, rows = rng.poisson(0.5, (60, 4)), rng.integers(60, size=(200, 2))
    c = np.tanh(np.diff((x[:, 0] - x[:, 1])[rows])[:, 0])
    dense, fitted = (ConfDiffClassifier(prior=0.5).fit(rows, c, each) for each in (x, form(x)))
    np.testing.assert_array_equal(fitted.predict_proba(form(x)), dense.predict_proba(x))
    monkeypatch.setattr(limits, "SPARSE", limits.SPARSE._replace(most=99))
    with pytest.raises(InputError, match="limit of 99"):
        fitted.predict(form(x))
