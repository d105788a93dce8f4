"""Upgrading a saved model's record from each earlier version of the format."""

from typing import Any

Record = dict[str, Any]

CODE_PAGE = "cp1252"
"""How releases up to 0.3.0 read a file that is not in Unicode, unless a flag named another way."""


def upgraded(record: Record) -> Record:
    """Returns the same model's record in the newest version."""
    while (version := record["version"]) in _UPGRADES:
        record = _UPGRADES[version](record) | {"version": version + 1}
    return record


def _from_version_1(record: Record) -> Record:
    """Its scorer was always a network. The arrays and the encoding do not change."""
    summary, preparation = record["summary"], record["preparation"]
    # Version 1 did not record the kind of answers, but only picks had no R². For picks, and for
    # pairs within groups, any accuracy came from labels.
    are_picks = summary["method"] == "bradley-terry" or (
        summary["agreement"] and not summary["r_squared"]
    )
    accuracy_from = "labels" if are_picks or summary["context"] else "pairs"
    estimated_from = "labels" if summary["anchors"] else "pairs"
    added: dict[str, Any] = {
        "accuracy_from": accuracy_from if summary["accuracy"] else None,
        "learner": record["model"] or "own module",
        "learner_description": "a neural network",
        "answers": "picks" if are_picks else "amounts",
        "answers_reason": f"the method is {summary['method']}",
        "level_from": "prior" if summary["prior_given"] else estimated_from,
        "judges": 0,
        "judge_agreement": None,
        "leaks": [],
        "reading": {},
    }
    reading = summary.get("reading", {})
    if reading.get("reverse") and "sorted pairs" in summary["warnings"]:
        # Its pairs may have had a chosen and a rejected side, so --reverse holds for any layout.
        summary = summary | {"reading": reading | {"layout": None}}
    return {
        "parameters": record["parameters"],
        "summary": added | summary,
        "scorer": "network",
        "weights": record.get("weights"),  # A pickle holds the arrays themselves.
        "calibration": {"slope": 1.0, "threshold": record["threshold"]},
        "judges": [],
        "sketch": {"digits": record["items_sketch"], "of_features": True},
        "encoder": preparation["encoder"] or preparation,
    }


def _from_version_2(record: Record) -> Record:
    """It took all amounts as differences of probabilities, and kept nothing for score intervals."""
    are_amounts = record["summary"]["answers"] == "amounts"
    added = {
        "amounts_are": "undecided" if are_amounts else "",
        "amounts_reason": "an earlier release fitted them" if are_amounts else "",
        "model_judges": [],
        "accuracy_is_lower_bound": record["summary"]["accuracy_from"] == "pairs",
    }
    return record | {
        "summary": added | record["summary"],
        "scale": {"through_sigmoid": are_amounts},
    }


def _from_version_3(record: Record) -> Record:
    """It always had a cut, which stays. Version 4 may have none, and a few keys are now needed."""
    summary = record["summary"]
    added: Record = {
        "answers_given": summary["pairs"],
        "form": "pairs",
        "questions": [],
        "called_positive": None,
        "code_page": CODE_PAGE,
    }
    return record | {"summary": added | summary}


_UPGRADES = {1: _from_version_1, 2: _from_version_2, 3: _from_version_3}
"""Each turns a record of that version into one of the next."""
