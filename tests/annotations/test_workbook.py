import datetime
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from video2text import limits
from video2text.annotations.options import LabelOptions
from video2text.annotations.reader import read_labels
from video2text.errors import LabelError

PATH = Path("captions.xlsx")
ROWS = [["File", "Caption"], ["a.avi", "A dog runs, barking"], [7, "A cat sits\nA cat sleeps"]]
EXPECTED = {"a.avi": ["A dog runs, barking"], "7": ["A cat sits", "A cat sleeps"]}


def write_workbook(sheets, first_row=0, first_column=0):
    with xlsxwriter.Workbook(PATH) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(first_row + index, first_column, row)


def test_parse_workbook_finds_sheet_with_captions():
    write_workbook({"Instructions": [["Step 1", "Describe each clip"]], "Empty": [], "Data": ROWS})
    assert read_labels(PATH).captions == EXPECTED


def test_parse_workbook_requires_choice_between_sheets():
    write_workbook({"train": ROWS, "test": [["b.avi", "A cow eats"]]})
    with pytest.raises(LabelError, match=r"'train', 'test' may each hold captions; choose with --sheet"):
        read_labels(PATH)
    assert read_labels(PATH, LabelOptions(sheet="test")).captions == {"b.avi": ["A cow eats"]}
    with pytest.raises(LabelError, match="no such sheet among train, test"):
        read_labels(PATH, LabelOptions(sheet="val"))


def test_parse_workbook_numbers_rows_and_columns_as_displayed():
    write_workbook({"Data": [*ROWS, ["b.avi", "A cow", "ok"]]}, first_row=2, first_column=1)
    with pytest.raises(LabelError, match=r"sheet 'Data', row 6: .*column 4 \('ok'\)"):
        read_labels(PATH)


def test_parse_workbook_reads_merged_cells_and_time_formats():
    with xlsxwriter.Workbook(PATH) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B2", ["file", "caption", "start", "end"])
        sheet.merge_range("B3:B4", "a.avi")
        sheet.write_column("C3", ["A dog runs", "A dog swims"])
        sheet.write_datetime("D4", datetime.time(0, 1, 2, 500_000), workbook.add_format({"num_format": "mm:ss.0"}))
        sheet.write_datetime("E4", datetime.timedelta(seconds=70), workbook.add_format({"num_format": "[h]:mm:ss"}))
    assert read_labels(PATH).captions == {"a.avi": ["A dog runs"], "a.avi#t=62.5,70": ["A dog swims"]}


@pytest.mark.parametrize("kind", ["truncated", "other archive", "other compound file"])
def test_parse_workbook_rejects_invalid_file(kind):
    write_workbook({"Data": ROWS})
    if kind == "other archive":
        with zipfile.ZipFile(PATH, "w") as archive:
            archive.writestr("word/document.xml", "<document/>")
    else:
        PATH.write_bytes(PATH.read_bytes()[:500] if kind == "truncated" else b"\xd0\xcf\x11\xe0" + bytes(1000))
    with pytest.raises(LabelError, match="cannot be read as a workbook"):
        read_labels(PATH)


def test_parse_workbook_applies_size_limit_to_uncompressed_content(monkeypatch):
    write_workbook({"Data": ROWS})
    monkeypatch.setattr(limits, "MAX_CAPTION_FILE_BYTES", PATH.stat().st_size)
    with pytest.raises(LabelError, match="over the limit"):
        read_labels(PATH)


def test_parse_workbook_reads_opendocument_spreadsheet():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in ROWS[:2])
    with zipfile.ZipFile("captions.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content><table:table table:name="Data">{rows}</table:table></office:document-content>',
        )
    assert read_labels(Path("captions.ods")).captions == {"a.avi": EXPECTED["a.avi"]}
