"""Telling the user how long a run will take, once its first steps have shown its speed."""

from confdiff_jax._support import progress

_SECONDS_TO_MEASURE = 3.0
_SECONDS_WORTH_TELLING = 60.0


class TimeLeft:
    """Follows the stages of one run, whose work is `flops` in all, and speaks at most once."""

    def __init__(self, flops: float) -> None:
        self._flops_left = flops  # At the start of the current stage.
        self._first: tuple[float, float] | None = None
        self._is_measured = False

    def observe(self, flops_per_epoch: float, epochs: float, clock: float) -> None:
        """Takes the progress of the current stage."""
        # The clock starts after a stage's first call, which also warms the devices up.
        self._first = first_epochs, first_clock = self._first or (epochs, clock)
        if self._is_measured or clock - first_clock < _SECONDS_TO_MEASURE or epochs == first_epochs:
            return
        self._is_measured = True
        rate = (epochs - first_epochs) * flops_per_epoch / (clock - first_clock)
        left = (self._flops_left - epochs * flops_per_epoch) / rate
        if left > _SECONDS_WORTH_TELLING:
            progress.notice(
                f"At the speed of its first steps, {rate / 1e12:.3g} TFLOP/s, the whole run needs "
                f"about {progress.duration(left)} more."
            )

    def end_stage(self, flops: float) -> None:
        """Counts a stage's work as done, whether it was trained or restored."""
        self._flops_left -= flops
        self._first = None
