"""Scripts that run `confdiff` in a process of its own."""

COMMAND = "from confdiff_jax.cli import main; main()"

# Saves often, and sleeps in each epoch, so that a short run can be stopped after a checkpoint.
STOPPABLE_COMMAND = f"""
import time
from confdiff_jax.training import loop
loop.SECONDS_BETWEEN_CHECKPOINTS = 0.5
epoch_order = loop.epoch_order
loop.epoch_order = lambda *arguments: time.sleep(0.1) or epoch_order(*arguments)
{COMMAND}
"""
