"""A stored result is keyed by its model's version, which must rise when the model changes."""

import pytest

from confdiff_jax import Config, models
from confdiff_jax.papers import identity, labeller
from confdiff_jax.papers.reproduce.store import resolved, settings_of


@pytest.mark.parametrize("name", models._BUILDERS)
def test_a_new_version_of_a_built_in_model_retires_its_results_and_labellers(name, monkeypatch):
    def keys():
        config = Config(model=name)
        return identity.digest(settings_of(config)), labeller.name_of(resolved(config))

    before, kind = keys(), type(models.build(name))
    assert settings_of(Config(model=name))["model_version"] == identity._MODEL_VERSIONS[kind]
    monkeypatch.setitem(identity._MODEL_VERSIONS, kind, 99)
    assert not set(keys()) & set(before)


def test_the_first_version_keeps_the_key_that_the_first_release_gave_it():
    assert identity.name_of(settings_of(Config())) == "digits-p0.5-confdiff-abs-paper-3d4f15f058"
