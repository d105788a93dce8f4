"""Size limits on users' files, so that an oversized one is refused before memory runs out."""

from typing import NamedTuple

from confdiff_jax._support.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, count: int, source: object) -> None:
        """Refuses a count above the limit."""
        if count > self.most:
            raise self.error(source)

    def error(self, source: object) -> InputError:
        """Returns the error for something that is over the limit."""
        return InputError(f"{source} is over the limit of {self.most:,} {self.what}.")


ROWS = Limit(20_000_000, "rows in a table that is read whole")
CELLS = Limit(1_000_000_000, "cells in a table that is read whole")
COUNTED = Limit(5_000_000, "answers given as counts, where a set counts once for each pair")
PAIRS_IN_SETS = Limit(20_000_000, "pairs of items within its sets")
COLUMNS = Limit(20_000, "columns")
LINE = Limit(16_000_000, "characters in a line")
CELL = Limit(16_000_000, "characters in a quoted cell")
OMITTED = Limit(20_000_000, "cells that short rows leave out, in 8 MB of CSV")
JSON_ARRAY = Limit(500_000_000, "bytes in a JSON array. Write an object on each line instead")
NESTING = Limit(100, "levels of nesting")
XLSX_BLANKS = Limit(1_000_000, "blank xlsx cells, beyond 500 for each filled one")
XLSX_BYTES = Limit(2_000_000_000, "bytes in an unpacked xlsx file")
XLSX_ROWS = Limit(1_048_576, "rows in an xlsx sheet")
XLSX_COLUMNS = Limit(16_384, "columns in an xlsx sheet")
XLSX_TEXT = Limit(32_767, "characters in an xlsx cell")
PICTURE_PIXELS = Limit(120_000_000, "pixels in a picture")
PICTURE_BYTES = Limit(1_000_000_000, "bytes in a picture's file")
CATEGORIES = Limit(1_000_000, "distinct categories in a column")
SPARSE = Limit(250_000_000, "rows times columns. Reduce them first, as TruncatedSVD does")
ENCODED = Limit(4_000_000_000, "encoded values (items times the model's inputs)")
