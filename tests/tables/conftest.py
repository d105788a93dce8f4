import openpyxl
import pytest

from confdiff_jax.analysis.tables.files import delimited, typed


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def write(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def book(tmp_path):
    """Writes a workbook from each sheet's rows, with number formats by cell."""

    def write(*rows, formats=None, **more_sheets):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for cell, shown in (formats or {}).items():
            workbook.active[cell].number_format = shown
        for title, others in more_sheets.items():
            sheet = workbook.create_sheet(title)
            for row in others:
                sheet.append(row)
        workbook.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a small file take the paths of a large one."""
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 40)
    monkeypatch.setattr(typed, "CHUNK_CELLS", 24)
