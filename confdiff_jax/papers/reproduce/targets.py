"""The targets of `confdiff reproduce`, declared as data. This module does not import JAX."""

from typing import Any

from confdiff_jax.papers.reproduce.grid import Axis, Target, Variant

_DATASET_LABELS = {
    "mnist": "MNIST",
    "kmnist": "Kuzushiji",
    "fashion": "Fashion",
    "cifar10": "CIFAR-10",
    "optdigits": "Optdigits",
    "usps": "USPS",
    "pendigits": "Pendigits",
    "letter": "Letter",
    "cnae9": "CNAE-9",
}
_IMAGES = ("mnist", "kmnist", "fashion", "cifar10")
_UCI = ("optdigits", "usps", "pendigits", "letter")


def _datasets(*names: str, **own_settings: dict[str, Any]) -> Axis:
    variants = (
        Variant(_DATASET_LABELS[name], {"dataset": name, **own_settings.get(name, {})})
        for name in names
    )
    return Axis("Data set", "dataset", tuple(variants))


def _methods(*methods: str | Variant) -> Axis:
    variants = (
        Variant(each, {"method": each}, yardstick=each.startswith("oracle"))
        if isinstance(each, str)
        else each
        for each in methods
    )
    return Axis("Method", "method", tuple(variants))


def _priors(*values: float) -> Axis:
    return Axis.of("Prior", "prior", values)


_PRIORS = _priors(0.2, 0.5, 0.8)
_PCOMP = ("pcomp-unbiased", "pcomp-relu", "pcomp-abs", "pcomp-teacher")
_NOISY = ("binary-biased", "noisy-unbiased", "rank-pruning")
_CONFDIFF = ("confdiff-unbiased", "confdiff-relu", "confdiff-abs")
NO_PRIOR = Variant("confdiff-match, no prior", {"method": "confdiff-match", "no_prior": True})
AS_IN_THE_TEXT = Variant(
    "confdiff-abs (preset paper)", {"method": "confdiff-abs", "preset": "paper"}, yardstick=True
)
FULL_TEACHER = Variant("pcomp-teacher (all pairs)", {"method": "pcomp-teacher", "pair_share": 1.0})
_FEWER_PAIRS = (
    _methods(FULL_TEACHER, "confdiff-relu", "confdiff-abs", "confdiff-match"),
    Axis.of("Share of the pairs", "pair_share", (0.1, 0.2, 0.4, 0.6, 0.8, 1.0), "{:.0%}"),
)
_PCOMP_IMAGES = {"lr": 1e-3, "weight_decay": 1e-5}  # The appendix searches only the small sets.

_ALL = (
    Target(
        name="table1",
        title="ConfDiff's Table 1: the image sets",
        base={"preset": "release"},
        axes=(_PRIORS, _methods(*_PCOMP, *_CONFDIFF), _datasets(*_IMAGES)),
        published="beside",
    ),
    Target(
        name="table2",
        title="ConfDiff's Table 2: the UCI sets",
        base={"preset": "release"},
        axes=(_PRIORS, _methods(*_PCOMP, *_CONFDIFF, AS_IN_THE_TEXT), _datasets(*_UCI)),
        published="beside",
    ),
    Target(
        name="figure1",
        title="ConfDiff's Figure 1: fewer pairs, at a prior of 0.2",
        base={"preset": "release"},
        axes=(_priors(0.2), _datasets(*_UCI), *_FEWER_PAIRS),
        picture="lines",
    ),
    Target(
        name="figure2",
        title="ConfDiff's Figure 2: a prior off by a factor ε, and c × N(1, σ²)",
        base={"preset": "release"},
        axes=(
            _priors(0.5),
            _datasets("mnist", "pendigits"),
            _methods(*_CONFDIFF, "confdiff-match"),
            Axis.of("σ", "multiplicative_noise", (0.0, 0.1, 0.3, 0.5, 1.0)),
            Axis.of("ε", "prior_factor", (0.8, 0.9, 1.0, 1.1, 1.2)),
        ),
        picture="heat maps",
    ),
    Target(
        name="figure3",
        title="ConfDiff's Figure 3: fewer pairs, at each prior",
        base={"preset": "release"},
        axes=(_PRIORS, _datasets(*_IMAGES, *_UCI), *_FEWER_PAIRS),
        picture="lines",
    ),
    Target(
        name="pcomp",
        title="The Pcomp paper's seven methods on the data sets of its appendix",
        base={"preset": "paper"},
        axes=(
            _PRIORS,
            _methods(*_NOISY, *_PCOMP),
            _datasets(
                *_IMAGES,
                *_UCI[:3],
                "cnae9",
                mnist=_PCOMP_IMAGES,
                kmnist=_PCOMP_IMAGES,
                fashion=_PCOMP_IMAGES,
                cifar10={"pairs": 15_000, "lr": 1e-3, "weight_decay": 1e-3},
                optdigits={"model": "linear", "pairs": 1_000},
                usps={"model": "linear"},
                pendigits={"model": "linear"},
                cnae9={"model": "linear"},
            ),
        ),
    ),
    Target(
        name="convergence",
        title="Excess risk of a linear model on simulated Gaussians, against the number of pairs",
        base={
            "dataset": "gaussians",
            "model": "linear",
            "seeds": 10,
            "lr": 0.05,
            "weight_decay": 0.0,
            "schedule": "cosine",
        },
        axes=(
            _priors(0.5),
            _methods("confdiff-unbiased", "confdiff-abs", "oracle-hard"),
            Axis.of("Pairs", "pairs", (100, 300, 1_000, 3_000, 10_000), "{:,}"),
        ),
        picture="log-log",
        measure="excess_risk",
    ),
    Target(
        name="methods",
        title="Every method on Pendigits, under the settings of the authors' code",
        base={"preset": "release"},
        axes=(
            _priors(0.5),
            _methods(
                *_CONFDIFF,
                "confdiff-match",
                "bradley-terry",
                *_PCOMP,
                *_NOISY,
                "pconf",
                "oracle-hard",
                "oracle-soft",
            ),
            _datasets("pendigits"),
        ),
        published="beside",
    ),
    Target(
        name="beyond",
        title="Difference matching against the paper's best method, under the fast recipe",
        base={"preset": "fast"},
        axes=(
            _PRIORS,
            _methods("confdiff-abs", "confdiff-match", NO_PRIOR, "oracle-hard"),
            _datasets(*_IMAGES, *_UCI, cifar10={"seeds": 2}),
        ),
        published="above",
    ),
    Target(
        name="judges",
        title="Imperfect simulated judges on Letter, under the fast recipe",
        base={"preset": "fast", "dataset": "letter"},
        axes=(
            _priors(0.2),
            _methods("confdiff-abs", "confdiff-match"),
            Axis(
                "Judges",
                "",
                (
                    Variant("c + N(0, 0.3²)", {"additive_noise": 0.3}),
                    Variant("c × N(1, 1)", {"multiplicative_noise": 1.0}),
                    Variant("a fifth random", {"random_share": 0.2}),
                    Variant("c halved", {"shrink": 0.5}),
                    Variant("c halved, rescaled", {"shrink": 0.5, "rescale": True}),
                    Variant("7 points", {"scale_points": 7}),
                    Variant("sorted pairs", {"sort_pairs": True}),
                    Variant("prior given as 0.5", {"prior_factor": 2.5}),
                ),
            ),
        ),
    ),
    Target(
        name="rare",
        title="Rare positives on Letter: 2,000 pairs, c + N(0, 0.3²), under the fast recipe",
        base={"preset": "fast", "pairs": 2000, "additive_noise": 0.3},
        axes=(_priors(0.02, 0.05), _methods(NO_PRIOR), _datasets("letter")),
    ),
)
TARGETS = {target.name: target for target in _ALL}
