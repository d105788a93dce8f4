"""Boards from arena-rank and evalica, for leaderboards.py and simulated_boards.py.

arena-rank pins its own JAX, so this runs in another environment, which BOARDS_PYTHON names:

python -m venv other && other/bin/pip install arena-rank==0.1.1 evalica==0.4.2
export BOARDS_PYTHON=other/bin/python
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

WINNERS = np.array(["model_a", "tie", "model_b"])


def run(task: str, battles: pd.DataFrame) -> Any:
    """Returns what the function named `task` makes of `model_a`, `model_b`, `c` and any more."""
    if "BOARDS_PYTHON" not in os.environ:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "battles.parquet"
        battles.assign(winner=WINNERS[battles["c"].astype(int) + 1]).to_parquet(path)
        command = [os.environ["BOARDS_PYTHON"], __file__, task, str(path)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def scores(battles: pd.DataFrame) -> list[dict[str, dict[str, float]]]:
    """Returns each library's log-odds by system, with its defaults, for each `fit` in turn."""
    import evalica
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.utils.data_utils import PairDataset

    outcomes = {
        "model_a": evalica.Winner.X,
        "model_b": evalica.Winner.Y,
        "tie": evalica.Winner.Draw,
    }
    found = []
    for _, own in battles.groupby("fit"):
        dataset = PairDataset.from_pandas(own)
        model = BradleyTerry(n_competitors=len(dataset.competitors))
        model.fit(dataset)
        of_arena = zip(dataset.competitors, model.params["ratings"].tolist(), strict=True)
        strengths = evalica.bradley_terry(own.model_a, own.model_b, own.winner.map(outcomes)).scores
        found.append({"arena-rank": dict(of_arena), "evalica": np.log(strengths + 1e-9).to_dict()})
    return found


def with_style(battles: pd.DataFrame) -> dict[str, Any]:
    """Times arena-rank's board with intervals and style control, from the table in memory."""
    from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
    from arena_rank.utils.data_utils import ContextualPairDataset

    columns = [name for name in battles if name.startswith("style")]
    start = time.perf_counter()
    dataset = ContextualPairDataset.from_pandas(battles, columns)
    model = ContextualBradleyTerry(len(dataset.competitors), len(columns))
    board = model.compute_ratings_and_cis(dataset)
    ratings, _ = board["ratings"].tolist(), board["rating_lower"].tolist()
    return {
        "seconds": time.perf_counter() - start,
        "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "scores": dict(zip(dataset.competitors, ratings, strict=True)),
    }


if __name__ == "__main__":
    tasks = {"scores": scores, "with_style": with_style}
    print(json.dumps(tasks[sys.argv[1]](pd.read_parquet(sys.argv[2]))))
