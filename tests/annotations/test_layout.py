import pytest

from video2text.errors import LabelError

EXPECTED = {"a.avi": ["A dog runs"]}


@pytest.mark.parametrize(
    "text",
    [
        "File name,What happens,Comments\na.avi,A dog runs,ok",
        "File name,What happens,Comments\na.avi,A dog runs,too dark to see",
        "File name,What happens,Comments\na.avi,A dog runs,",
        "file,Action,Comments\na.avi,running,too dark",
        "file,Summary,Label\na.avi,A dog runs,dog",
        "file,Label,Comments\na.avi,A dog runs,ok",
        "file,What happens,Text\na.avi,A dog runs,STOP",
        "file,caption,What happens\na.avi,1,A dog runs",
        "file,caption,,split\na.avi,A dog runs,A dog swims,train",
        "file,caption,caption_en\na.avi,Ein Hund rennt,A dog runs",
        "a.avi,A flag is red,white\nb.avi,A cat sits",
        "file,English,German\na.avi,A dog runs,Ein Hund rennt",
        "a.avi,a dog runs,ein Hund rennt\nb.avi,a cat sits,eine Katze sitzt\n",
    ],
)
def test_resolve_layout_rejects_ambiguous_caption_column(parse_text, text):
    with pytest.raises(LabelError, match=r"line 1: cannot tell which of the columns .*--caption-column"):
        parse_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "file,caption,Comments\na.avi,A dog runs,too dark to see",
        "file,Description,Comments,Location\na.avi,A dog runs,too dark,New York",
        "file,comment,annotator,label\na.avi,A dog runs,Jane Doe,dog",
        "file,What happens,Reviewed by\na.avi,A dog runs,Jane Doe",
        "path,filename,caption\nvideos,a.avi,A dog runs",
        "No.,Footage,Caption\n1,a.avi,A dog runs",
        "file,caption,duration,width\na.avi,A dog runs,4.5,640",
        "file,caption,from,to\na.avi,A dog runs,Anna,Ben",
        "a.avi,A dog runs,ok",
    ],
)
def test_resolve_layout_ignores_unrelated_columns(parse_text, text):
    assert parse_text(text).captions == EXPECTED


@pytest.mark.parametrize(
    "options",
    [
        {"caption_columns": ["what happens"], "file_column": "Footage"},
        {"caption_columns": ["3"], "file_column": "2"},
    ],
)
def test_resolve_layout_uses_requested_columns(parse_text, options):
    labels = parse_text(
        "id,Footage,What happens,Comments,Fold\n1,a.avi,A dog runs,ok,B", split_column="fold", **options
    )
    assert (labels.captions, labels.splits) == (EXPECTED, {"a.avi": "b"})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,split\na.avi,train\n", {}, "line 1: there is no caption column"),
        ("file,file,caption\na.avi,b.avi,A dog", {}, "two columns are named 'file'"),
        ("id,Footage,caption\n1,a.avi,A dog", {}, "whether column 'id' or 'Footage'.*--file-column"),
        ("file,caption\na.avi,A dog", {"caption_columns": ["story"]}, "no such column; .* 'file', 'caption'"),
        ("file,caption\na.avi,A dog", {"caption_columns": ["1"], "file_column": "1"}, "are both column 'file'"),
        ("file,start,caption\na.avi,1,A dog", {}, "a start time column but no end"),
        ("file,start_frame,end_frame,caption\na.avi,1,9,A dog", {}, "'start_frame' counts frames"),
        ("a.avi,1.5,4,A dog runs", {}, "--start-column 2 --end-column 3"),
    ],
)
def test_resolve_layout_names_cause_of_failure(parse_text, text, options, message):
    with pytest.raises(LabelError, match=message):
        parse_text(text, **options)


def test_resolve_layout_warns_of_unread_caption_column(parse_text, caplog):
    assert parse_text("file,caption,Second caption\na.avi,A dog runs,A dog swims").captions == EXPECTED
    assert "not 'Second caption'" in caplog.text


@pytest.mark.parametrize("header", ["file,caption,Set\n", "Datei,Beschreibung,Teil\n", ""])
def test_resolve_layout_detects_split_column_by_values(parse_text, header):
    labels = parse_text(header + "a.avi,A dog runs,train\nb.avi,A cat sits,Val")
    assert labels.splits == {"a.avi": "train", "b.avi": "validate"}


def test_resolve_layout_warns_of_sentences_beside_description(parse_text, caplog):
    assert parse_text("file,Description,What happens\na.avi,A dog runs,A dog swims").captions == EXPECTED
    assert "not 'What happens'" in caplog.text
