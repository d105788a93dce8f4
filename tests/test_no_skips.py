import pytest

from tests import conftest

pytest_plugins = ["pytester"]


@pytest.mark.parametrize(
    ("setting", "outcome"), [("", {"skipped": 2}), ("1", {"errors": 1, "failed": 1})]
)
def test_ci_counts_a_skipped_test_or_file_as_a_failure(pytester, monkeypatch, setting, outcome):
    monkeypatch.setenv("CONFDIFF_NO_SKIPS", setting)
    pytester.makepyfile(
        test_file="import pytest; pytest.importorskip('no_such_module')",
        test_one="import pytest\ndef test_it(): pytest.skip()",
    )
    hooks = ("pytest_runtest_makereport", "pytest_make_collect_report")
    pytester.makeconftest(f"from {conftest.__name__} import {', '.join(hooks)}")
    pytester.runpytest_inprocess("--continue-on-collection-errors").assert_outcomes(**outcome)
