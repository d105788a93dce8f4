"""Several methods on the same seeds and labellers, and how each differs from the first."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax.papers import identity, own_settings, presets
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.curves import draw_comparison
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.result import Result
from confdiff_jax.papers.running import LABELLERS, introduce, run_prepared
from confdiff_jax.training import hosts

TABLE, CURVES = "comparison.txt", "comparison.png"


class Comparison(NamedTuple):
    """Each method's result and folder. `other_data` names those that learn from other examples."""

    results: list[Result]
    folders: list[Path]
    other_data: list[str]
    out: Path

    def difference(self, result: Result) -> dict[str, float | None]:
        """Returns the mean lead over the first method, with a 95% interval from several seeds."""
        leads = np.subtract(result.accuracy.per_seed, self.results[0].accuracy.per_seed)
        mean = float(leads.mean())
        if len(leads) < 2:
            return {"value": mean, "low": None, "high": None}
        margin = float(stats.t.ppf(0.975, len(leads) - 1) * stats.sem(leads))
        return {"value": mean, "low": mean - margin, "high": mean + margin}

    def table(self) -> str:
        config, rows = self.results[0].config, [("method", "accuracy", "minus the first")]
        form = "{value:+.3f}" + "  ({low:+.3f} to {high:+.3f})" * (config["seeds"] > 1)
        for number, result in enumerate(self.results):
            lead = form.format(**self.difference(result)) if number else ""
            rows.append((result.config["method"], str(result.accuracy), lead))
        width, seeds = max(len(row[0]) for row in rows), config["seeds"]
        lines = [
            f"{config['dataset']}, prior {config['prior']:g}, preset {config['preset']}, "
            f"{config['pairs']:,} pairs, {config['epochs']} epochs",
            *(f"{name:{width}}  {accuracy:13}  {lead}".rstrip() for name, accuracy, lead in rows),
            f"Differences are paired by seed, with a 95% t interval over the {seeds} seeds."
            if seeds > 1
            else "One seed gives no interval.",
        ]
        if self.other_data:
            names = ", ".join(self.other_data)
            lines.append(
                f"Not trained on the first one's pairs, but on their own kind of data: {names}."
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Returns what `--json` prints. With one seed, an interval's ends are null."""
        methods = [
            {**result.to_dict(), "difference": self.difference(result), "out": str(place)}
            for result, place in zip(self.results, self.folders, strict=True)
        ]
        return {"methods": methods, "out": str(self.out)}


def compare(config: Config, methods: Sequence[str]) -> Comparison:
    """Runs each method as `run` would, in a folder of its own, so each resumes by itself."""
    config = own_settings.with_data_read(config)
    experiments = [Experiment.prepare(each) for each in _configs(config, methods)]
    introduce(experiments[0])
    settings = [identity.settings(each.config) for each in experiments]
    if config.out is None:
        folders = list(map(identity.default_folder, settings))
        digests = {"methods": list(map(identity.digest, settings))}
        out = identity.default_folder(settings[0] | digests | {"method": "comparison"})
    else:
        out = Path(config.out)
        folders = [out / identity.file_name(name) for name in methods]
    hosts.on_leader(lambda: replacing.check_text(out / TABLE, "minus the first"))
    results = [
        run_prepared(experiment, place, time.perf_counter(), labellers=out / LABELLERS)
        for experiment, place in zip(experiments, folders, strict=True)
    ]
    data = {each.method.name: each.method.data.replace("signs", "confdiff") for each in experiments}
    other_data = [name for name in data if data[name] != data[experiments[0].method.name]]
    comparison = Comparison(results, folders, other_data, out)
    table = replacing.with_checksum(comparison.table(), "({})")
    hosts.on_leader(lambda: files.write_text(out / TABLE, table))
    hosts.on_leader(lambda: draw_comparison(results, out / CURVES))
    return comparison


def _configs(config: Config, methods: Sequence[str]) -> list[Config]:
    """Gives each `--option` to the methods that have it."""
    configs = [dataclasses.replace(config, method=name) for name in methods]
    known = [presets.method_of(each).options for each in configs]
    if unknown := set(config.options).difference(*known):
        raise InputError(f"None of these methods has an option {min(unknown)!r}.")
    return [
        dataclasses.replace(each, options={n: v for n, v in config.options.items() if n in own})
        for each, own in zip(configs, known, strict=True)
    ]
