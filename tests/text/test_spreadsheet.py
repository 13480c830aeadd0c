import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from video2text.text.spreadsheet import format_csv_row, unescape_cell


@given(st.text(st.characters(exclude_categories=["Cs"])))
@example("=1+1")
@example("'=1+1")
@example("\t@SUM(A1)")
def test_format_csv_row_escapes_formulas_reversibly(text):
    [[cell]] = csv.reader(io.StringIO(format_csv_row([text]), newline=""))
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert unescape_cell(cell) == text
