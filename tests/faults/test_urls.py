"""A URL is no place to write to, and must not become a local folder named `gs:`."""

import re
from pathlib import Path

import pytest

from confdiff_jax import ConfDiffClassifier, Config, InputError, Result
from confdiff_jax._support import files

STORED = Path(__file__).parents[1] / "formats" / "version-1"


@pytest.mark.parametrize(
    "line",
    [
        "run --model linear --epochs 1 --seeds 1",
        "reproduce table1 --no-run",
        "fit pairs.csv",
        "rank pairs.csv",
        "sample items.csv --pairs 5",
        "predict . items.csv",
        "collect items.csv",
    ],
    ids=lambda line: line.split()[0],
)
def test_every_command_refuses_a_url_before_any_work(confdiff, lines, tmp_path, line):
    errors = confdiff(f"{line} --out gs://bucket/x.csv", code=2).stderr
    assert re.match("Error: --out.*URL.*gs://", errors) and "mount" in errors
    assert not (tmp_path / "gs:").exists()


@pytest.mark.parametrize("url", ["gs://bucket/x", Path("s3://bucket/x"), "file:///x", "hf://"])
def test_python_refuses_a_url(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(url))
    classifier = ConfDiffClassifier.load(STORED / "model")
    result = Result.load(STORED / "run" / "result.json")
    configure, cache = lambda out: Config(out=out), lambda _: files.cache_dir()
    for write in (classifier.save, classifier.write_report, result.save, configure, cache):
        with pytest.raises(InputError, match="is a URL"):
            write(url)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["C:/x", r"C:\x", "runs/12:30/x", "at-12:30", "/mnt/gs:/x"])
def test_a_drive_or_a_colon_is_no_url(path):
    assert Config(out=path).out == path
