"""The built-in methods, and the registry that finds a method by its name."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from confdiff_jax import risk
from confdiff_jax._support.errors import InputError
from confdiff_jax.pairs import Examples
from confdiff_jax.training.method import Context, Method, Scores
from confdiff_jax.training.plugins import load_object


def _counted(batch: Examples) -> dict[str, Any]:
    """Returns the keywords that weigh a batch, and leave out its padding and its anchors."""
    return {"where": batch.mask & ~batch.anchor, "weights": batch.weight}


def _on_batch(
    function: Callable[..., Any], *options: str, target: bool = False, prior: bool = False
) -> Callable[..., Any]:
    """Adapts a function of `risk` that takes the scores, then perhaps the target and the prior.

    The method's `options` of these names are passed on as keywords.
    """

    def adapted(scores: Scores, batch: Examples, context: Context) -> Any:
        given = [batch.target] * target + [context.prior] * prior
        chosen = {name: context.options[name] for name in options}
        return function(*scores, *given, loss=context.loss, **chosen, **_counted(batch))

    return adapted


_confdiff_terms = _on_batch(risk.confdiff_terms, target=True, prior=True)
_pcomp_terms = _on_batch(risk.pcomp_terms, prior=True)
_bradley_terry = _on_batch(risk.bradley_terry, target=True)
_supervised = _on_batch(risk.supervised, target=True)
_pconf = _on_batch(risk.pconf, "floor", target=True, prior=True)


def _corrected(terms_of: Callable[..., Any], correction: Callable[..., Any]) -> Callable[..., Any]:
    def corrected_risk(scores: Scores, batch: Examples, context: Context) -> Any:
        terms = terms_of(scores, batch, context)
        return risk.corrected(terms, correction), terms

    return corrected_risk


def _confdiff_unbiased(scores: Scores, batch: Examples, context: Context) -> Any:
    unbiased = _on_batch(risk.confdiff_unbiased, "alpha", target=True, prior=True)
    return unbiased(scores, batch, context), _confdiff_terms(scores, batch, context)


def _confdiff_match(scores: Scores, batch: Examples, context: Context) -> jax.Array:
    g1, g2 = scores
    value = risk.confdiff_match(g1, g2, batch.target, context.prior, **_counted(batch))
    # An anchor is a labelled item, which counts as one more example.
    weight = batch.weight * batch.mask
    weight /= jnp.maximum(weight.sum(), 1e-30)
    return value + jnp.sum(weight * batch.anchor * jnp.square(jax.nn.sigmoid(g1) - batch.target))


def _threshold_at_prior(scores: Scores, examples: Examples, prior: jax.Array) -> jax.Array:
    real = jnp.where(_counted(examples)["where"], jnp.stack(scores), jnp.nan)
    return jnp.nanquantile(real, 1 - prior)


def _pcomp_teacher(scores: Scores, batch: Examples, context: Context) -> jax.Array:
    (higher, lower), options = scores, context.options
    teacher_higher, teacher_lower = context.score(context.state)
    ramped = jnp.minimum(context.progress / jnp.maximum(options["ramp"], 1e-9), 1)
    return risk.pcomp_teacher(
        higher,
        lower,
        teacher_higher,
        teacher_lower,
        context.prior,
        consistency=options["consistency"] * jnp.exp(-5 * (1 - ramped) ** 2),
        on_logits=options["on_logits"] > 0,
        teacher_selects=options["teacher_selects"] > 0,
        loss=context.loss,
        **_counted(batch),
    )


_BUILT_IN = (
    Method(
        "confdiff-unbiased", _confdiff_unbiased, options={"alpha": 0.5}, ranges={"alpha": (0, 1)}
    ),
    Method("confdiff-relu", _corrected(_confdiff_terms, jax.nn.relu)),
    Method("confdiff-abs", _corrected(_confdiff_terms, risk.absolute)),
    Method("confdiff-match", _confdiff_match, needs_prior=False),
    Method("bradley-terry", _bradley_terry, data="signs", finalize=_threshold_at_prior),
    Method("pcomp-unbiased", _corrected(_pcomp_terms, jnp.positive), data="pcomp"),
    Method("pcomp-relu", _corrected(_pcomp_terms, jax.nn.relu), data="pcomp"),
    Method("pcomp-abs", _corrected(_pcomp_terms, risk.absolute), data="pcomp"),
    Method("binary-biased", _on_batch(risk.binary_biased), data="pcomp", needs_prior=False),
    Method("noisy-unbiased", _on_batch(risk.noisy_unbiased, prior=True), data="pcomp"),
    Method("rank-pruning", _on_batch(risk.rank_pruning, prior=True), data="pcomp"),
    Method(
        "pcomp-teacher",
        _pcomp_teacher,
        data="pcomp",
        options={
            "consistency": 10.0,
            "decay": 0.97,
            "ramp": 0.1,
            "on_logits": 0.0,
            "teacher_selects": 0.0,
        },
        ranges={"consistency": (0, jnp.inf), "decay": (0, 1), "ramp": (0, 1)},
        search={"consistency": tuple(10.0**power for power in range(-3, 4))},
        init=lambda variables: variables,
        after_step=lambda teacher, student, options: optax.incremental_update(
            student, teacher, 1 - options["decay"]
        ),
    ),
    Method("pconf", _pconf, data="pconf", options={"floor": 0.01}, ranges={"floor": (0, 1)}),
    Method("oracle-hard", _supervised, data="labels", needs_prior=False),
    Method("oracle-soft", _supervised, data="confidences", needs_prior=False),
)
_registry = {method.name: method for method in _BUILT_IN}


def register_method(method: Method) -> Method:
    """Makes a method available by its name, and returns it. Built-in names cannot be taken."""
    if any(method.name == built_in.name and method is not built_in for built_in in _BUILT_IN):
        raise InputError(f"{method.name!r} is a built-in method. Give yours another name.")
    _registry[method.name] = method
    return method


def find_method(method: str | Method) -> Method:
    """Returns the method with this name, the one at `module:name`, or the record as it is."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and ":" in method:
        return load_object(method, Method)
    if not isinstance(method, str) or method not in _registry:
        raise InputError(
            f"Unknown method {method!r}. Choose from {', '.join(_registry)}, "
            "or name your own as my_module:name."
        )
    return _registry[method]
