"""Writing each epoch's figures for TensorBoard, with a folder for each stage and seed."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from tensorboardX import FileWriter
from tensorboardX.proto.summary_pb2 import Summary

from confdiff_jax.papers.workspace import OnStageEpoch
from confdiff_jax.training.loop import History

_SECONDS_BETWEEN_FLUSHES = 5


@contextlib.contextmanager
def writer(folder: Path, seeds: Sequence[int]) -> Iterator[OnStageEpoch]:
    """Yields `write(stage, history)`, which adds the epochs that it has not yet written.

    A resumed run writes its earlier epochs again, and TensorBoard takes those in place of the old.
    """
    files: dict[str, list[FileWriter]] = {}
    written: dict[str, int] = {}

    def write(stage: str, history: History) -> None:
        if stage not in files:
            # The absolute path keeps tensorboardX from taking a folder such as `s3` for a bucket.
            paths = [str(folder.absolute() / stage / f"seed-{seed}") for seed in seeds]
            files[stage] = [FileWriter(path, flush_secs=_SECONDS_BETWEEN_FLUSHES) for path in paths]
        for epoch in range(written.get(stage, 0), len(history)):
            for lane, file in enumerate(files[stage]):
                values = [{"tag": k, "simple_value": v[lane]} for k, v in history[epoch].items()]
                file.add_summary(Summary(value=values), epoch + 1)
        written[stage] = len(history)

    try:
        yield write
    finally:
        for file in (file for own in files.values() for file in own):
            file.close()
