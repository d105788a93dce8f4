import re
from pathlib import Path

from confdiff_jax import risk

PAGE = (Path(__file__).parents[2] / "docs" / "risks.md").read_text(encoding="utf-8")


def test_the_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_every_function_is_listed():
    assert [name for name in risk.__all__ if name.islower() and f"`{name}" not in PAGE] == []
