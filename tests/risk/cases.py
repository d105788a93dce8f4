"""Every risk beside a naive NumPy version of its formula."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from confdiff_jax import risk

P, Q = 0.3, 0.7
CUTS = np.float32([-1.5, 0.25, 1])
RHO_POSITIVE, RHO_NEGATIVE = P / (1 + P), Q / (1 + Q)


@dataclasses.dataclass(frozen=True)
class Case:
    """`risk(*columns, **options)` should equal `naive(weights, loss, *columns)`."""

    name: str
    risk: Callable
    columns: tuple[str, ...]
    naive: Callable
    takes_loss: bool = True


def logistic(g, y):
    return np.log(1 + np.exp(-y * g))


def sigmoid(g):
    return 1 / (1 + np.exp(-g))


def mean(w, values):
    return np.average(values, weights=w)


def confdiff_terms(w, loss, g1, g2, c):
    return np.array(
        [
            mean(w, (P - c) * loss(g1, 1)) / 2,
            mean(w, (Q - c) * loss(g2, -1)) / 2,
            mean(w, (P + c) * loss(g2, 1)) / 2,
            mean(w, (Q + c) * loss(g1, -1)) / 2,
        ]
    )


def confdiff_weighted(w, loss, g1, g2, c):
    def one_way(first, second, c):
        return (P - c) * loss(first, 1) + (Q - c) * loss(second, -1)

    return mean(w, 0.2 * one_way(g1, g2, c) + 0.8 * one_way(g2, g1, -c))


def pcomp_terms(w, loss, x, x_):
    return np.array(
        [mean(w, loss(x, 1) - Q * loss(x_, 1)), mean(w, loss(x_, -1) - P * loss(x, -1))]
    )


def total(terms, correction):
    return lambda *arguments: correction(terms(*arguments)).sum()


def relu(terms):
    return np.maximum(terms, 0)


def binary_biased(w, loss, x, x_):
    return mean(w, loss(x, 1)) + mean(w, loss(x_, -1))


def noisy_unbiased(w, loss, x, x_):
    first = (1 - RHO_NEGATIVE) * loss(x, 1) - RHO_POSITIVE * loss(x, -1)
    second = (1 - RHO_POSITIVE) * loss(x_, -1) - RHO_NEGATIVE * loss(x_, 1)
    return mean(w, first + second) / (1 - RHO_POSITIVE - RHO_NEGATIVE)


def rank_pruning(w, loss, x, x_, by=None):
    def kept_loss(losses, order, share):
        left, result = share * w.sum(), 0
        for i in order:
            taken = min(w[i], left)
            left, result = left - taken, result + taken * losses[i]
        return result / w.sum()

    rank, rank_ = by or (x, x_)
    top = kept_loss(loss(x, 1), np.argsort(-rank), P / (1 - P * Q))
    bottom = kept_loss(loss(x_, -1), np.argsort(rank_), Q / (1 - P * Q))
    return top / (1 - RHO_POSITIVE) + bottom / (1 - RHO_NEGATIVE)


def pcomp_teacher(w, loss, x, x_, t, t_):
    gaps = mean(w, (sigmoid(x) - sigmoid(t)) ** 2) + mean(w, (sigmoid(x_) - sigmoid(t_)) ** 2)
    return rank_pruning(w, loss, x, x_) + 10 * gaps / 2


def match(w, loss, g1, g2, c):
    return mean(w, (sigmoid(g2) - sigmoid(g1) - c) ** 2)


def match_with_prior(w, loss, g1, g2, c):
    level = (mean(w, sigmoid(g1)) + mean(w, sigmoid(g2))) / 2
    return match(w, loss, g1, g2, c) + (level - P) ** 2


def bradley_terry(w, loss, g1, g2, c):
    return mean(w, (1 + c) * loss(g2 - g1, 1) + (1 - c) * loss(g1 - g2, 1)) / 2


def with_margin(w, loss, g1, g2, c, margin):
    return mean(w, (1 + c) * loss(g2 - g1 - margin, 1) + (1 - c) * loss(g1 - g2 - margin, 1)) / 2


def ordinal(w, loss, g1, g2, grade):
    at_most = sigmoid(np.array([-np.inf, *CUTS, np.inf]) - (g2 - g1)[:, None].astype(float))
    return -mean(w, np.log(np.diff(at_most)[np.arange(len(w)), grade.astype(int)]))


def margin_as_column(g1, g2, c, margin, **options):
    return risk.bradley_terry(g1, g2, c, margin=margin, **options)


def pconf(w, loss, g, r):
    return P * mean(w, loss(g, 1) + (1 / np.maximum(r, 0.01) - 1) * loss(g, -1))


def supervised(w, loss, g, r):
    return mean(w, r * loss(g, 1) + (1 - r) * loss(g, -1))


def given(function, **options):
    return functools.partial(function, prior=P, **options)


DIFF, ORDER, SINGLE = ("g1", "g2", "c"), ("g1", "g2"), ("g1", "r")
CASES = [
    Case("confdiff_unbiased", given(risk.confdiff_unbiased, alpha=0.2), DIFF, confdiff_weighted),
    Case("confdiff_relu", given(risk.confdiff_relu), DIFF, total(confdiff_terms, relu)),
    Case("confdiff_abs", given(risk.confdiff_abs), DIFF, total(confdiff_terms, np.abs)),
    Case("confdiff_match", given(risk.confdiff_match), DIFF, match_with_prior, takes_loss=False),
    Case("no_prior", risk.confdiff_match, DIFF, match, takes_loss=False),
    Case("bradley_terry", risk.bradley_terry, DIFF, bradley_terry),
    Case("margin", margin_as_column, (*DIFF, "r"), with_margin),
    Case(
        "ordinal",
        functools.partial(risk.ordinal, cuts=CUTS),
        (*ORDER, "grade"),
        ordinal,
        takes_loss=False,
    ),
    Case("pcomp_unbiased", given(risk.pcomp_unbiased), ORDER, total(pcomp_terms, np.positive)),
    Case("pcomp_relu", given(risk.pcomp_relu), ORDER, total(pcomp_terms, relu)),
    Case("pcomp_abs", given(risk.pcomp_abs), ORDER, total(pcomp_terms, np.abs)),
    Case("binary_biased", risk.binary_biased, ORDER, binary_biased),
    Case("noisy_unbiased", given(risk.noisy_unbiased), ORDER, noisy_unbiased),
    Case("rank_pruning", given(risk.rank_pruning), ORDER, rank_pruning),
    Case("pcomp_teacher", given(risk.pcomp_teacher), (*ORDER, "t1", "t2"), pcomp_teacher),
    Case("pconf", given(risk.pconf), SINGLE, pconf),
    Case("supervised", risk.supervised, SINGLE, supervised),
]
