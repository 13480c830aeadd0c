import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from video2text.annotations.reader import read_labels
from video2text.errors import LabelError, UsageError

FIRST, SECOND, THIRD = "A man runs, then stops.", "Someone is running", "Кошка спит на диване"
EXPECTED = {"a.avi": [FIRST, SECOND], "b.avi": [THIRD]}
RECORDS = [{"id": clip, "caption": captions} for clip, captions in EXPECTED.items()]
ROWS = [("a.avi", FIRST), ("a.avi", SECOND), ("b.avi", THIRD)]
HEADER = ["file", "caption"]


def format_table(delimiter, header=None, rows=ROWS, **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, **options).writerows([header, *rows] if header else rows)
    return buffer.getvalue()


def format_lines(template):
    return "".join(template.format(clip=clip, text=text, index=index) for index, (clip, text) in enumerate(ROWS))


EQUIVALENT_FILES = {
    "MSVD JSON": json.dumps(RECORDS),
    "JSON with BOM and capitals": "\ufeff" + json.dumps([{"ID": r["id"], "Caption": r["caption"]} for r in RECORDS]),
    "JSON mapping": json.dumps(EXPECTED, indent=2),
    "JSON mapping to objects": json.dumps({clip: {"captions": texts} for clip, texts in EXPECTED.items()}),
    "JSON in a wrapper": json.dumps({"status": "ok", "data": {"items": RECORDS}}),
    "JSON with list literals": json.dumps([{"id": clip, "caption": str(texts)} for clip, texts in EXPECTED.items()]),
    "JSON Lines": "\n\n".join(json.dumps({"path": clip, "caption": text}) for clip, text in ROWS),
    "id caption": format_lines("{clip} {text}\r\n"),
    "id caption with title and colons": "My captions\n" + format_lines("{clip}: {text}\n"),
    "Flickr tokens": format_lines("{clip}#{index}\t{text}\n"),
    "CSV": format_table(",", HEADER),
    "CSV without header": format_table(","),
    "TSV without header": format_table("\t"),
    "semicolons": format_table(";", ["Video", "Description"]),
    "Excel sep line": "\ufeffsep=;\r\n" + format_table(";", ["FILE NAME", " Caption "], quoting=csv.QUOTE_ALL),
    "bars": format_table("|", ["image_name", "comment_number", "comment"], [(clip, 0, text) for clip, text in ROWS]),
    "Markdown table": "| file | caption |\n|---|---|\n" + format_lines("| {clip} | {text} |\n"),
    "title and empty rows": "My captions, 2026\n,\n\n" + format_table(",", ["clip", "text"]).replace("\n", "\n,\n"),
    "comment and total": format_table(",", HEADER) + "# checked, twice\nTotal,3\n",
    "CR line endings": format_table(",", HEADER, lineterminator="\r"),
    "padded quotes": "file, caption\n" + format_lines('{clip}, "{text}" \n'),
    "unquoted commas": "file,caption\n" + format_lines("{clip},{text}\n"),
    "unquoted commas without header": format_lines("{clip},{text}\n"),
    "reordered columns": format_table(",", ["id", "caption", "file"], [(n, t, c) for n, (c, t) in enumerate(ROWS)]),
    "pandas index": format_table(",", ["", *HEADER], [(index, *row) for index, row in enumerate(ROWS)]),
    "column for each caption": format_table(
        ",", ["file", "caption 1", "caption 2"], [("a.avi", FIRST, SECOND), ("b.avi", THIRD, "N/A")]
    ),
    "German header": format_table(";", ["Datei", "Nr", "Beschreibung"], [(clip, 1, text) for clip, text in ROWS]),
    "concatenated files": format_table(",", HEADER, ROWS[:2]) + "\ufeff" + format_table(",", HEADER, ROWS[2:]),
    "wrapped captions": format_table(",", HEADER, [(clip, text.replace(" ", "\n", 1)) for clip, text in ROWS]),
    "line for each caption": format_table(",", HEADER, [(clip, "\n".join(texts)) for clip, texts in EXPECTED.items()]),
    "list cells": format_table(",", HEADER, EXPECTED.items()),
    "list cells in TSV": format_table("\t", None, [(clip, json.dumps(texts)) for clip, texts in EXPECTED.items()]),
    "terminal colors": format_table(",", HEADER, [(clip, f"\x1b[32m{text}\x1b[0m") for clip, text in ROWS]),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_read_labels_gives_same_captions_for_every_format(parse_text, name):
    assert parse_text(EQUIVALENT_FILES[name]).captions == EXPECTED


def test_read_labels_keeps_numeric_ids_as_written(parse_text):
    labels = parse_text("id,caption\n007,a spy runs\n1e5,a dog runs\n1.10,a cat runs")
    assert list(labels.captions) == ["007", "1e5", "1.10"]
    assert list(parse_text('[{"id": 1.10, "caption": "a cat"}]').captions) == ["1.10"]


def test_read_labels_rejects_empty_file(parse_text):
    with pytest.raises(LabelError, match="no captions"):
        parse_text("\n\n")


def test_read_labels_rejects_sheet_option_for_text(parse_text):
    with pytest.raises(UsageError, match="not a workbook"):
        parse_text(EQUIVALENT_FILES["CSV"], sheet="Sheet1")


@pytest.mark.parametrize(
    ("name", "clip_count", "caption_count"),
    [
        ("msvd/training_label.json", 1450, 24232),
        ("msvd/corpus.txt", 1736, 72385),
        ("msrvtt/videodatainfo.json", 600, 12000),
        ("flickr8k/Flickr8k.token.txt", 7001, 35005),
        ("flickr8k/captions.txt", 866, 4330),
        ("coco/captions_val2017.json", 159, 795),
    ],
)
def test_read_labels_reads_public_data_sets(data, name, clip_count, caption_count):
    labels = read_labels(data / name)
    assert (len(labels.captions), sum(map(len, labels.captions.values()))) == (clip_count, caption_count)
    assert not labels.segments


FRAGMENTS = st.sampled_from(
    [*"\t,;|\"'\n\r []{}:#-", "a.avi", "file", "caption", "a dog", "id", "1", "null", "é", "split", "start", "end"]
)
KEYS = st.sampled_from(
    "id caption videos sentences images annotations video_id image_id file_name split raw start end timestamps"
    " segment database train confidence content_id".split()
)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children, max_size=4),
)


@given(st.lists(FRAGMENTS, max_size=40).map("".join) | DOCUMENTS.map(json.dumps))
def test_read_labels_returns_captions_or_raises_label_error(parse_text, text):
    with suppress(LabelError):
        captions = parse_text(text).captions
        assert all(isinstance(clip_id, str) and all(texts) for clip_id, texts in captions.items())


WORDS = st.sampled_from(["dog", "runs,", '"stop"', "it's", "1,000", "café", "(red)", '5"', "a.mp4", "caption"])
CAPTIONS = st.lists(WORDS, min_size=1, max_size=6).map(lambda words: " ".join(["A", *words]))


@given(st.lists(CAPTIONS, min_size=1, max_size=5), st.sampled_from("\t,;|"), st.sampled_from([0, csv.QUOTE_ALL]))
def test_read_labels_round_trips_valid_csv(captions, delimiter, quoting):
    rows = [(f"{index}.mp4", caption) for index, caption in enumerate(captions)]
    Path("a.csv").write_text(format_table(delimiter, HEADER, rows, quoting=quoting), "utf-8", newline="")
    assert read_labels(Path("a.csv")).captions == {clip: [caption] for clip, caption in rows}
