import pytest

from video2text.errors import LabelError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("caption,file\na dog, running,a.avi\n", "line 2: 3 cells"),
        ("file,caption\na.avi,A dog runs,ok\n", r"line 2: .*column 3 \('ok'\) has no header"),
        ("file,caption,\na.avi,A dog runs,\nb.avi,A cat sits,too dark\n", "line 3: .*column 3 .* has no header"),
        ("file\tcaption\na.avi\tA dog runs\t too dark\n", "line 2: .*column 3 .* has no header"),
        ("file, caption\na.avi, A dog runs, ok\n", "line 2: .*column 3 .* has no header"),
        ('file,caption\na.avi,"A dog runs", ok\n', "line 2: .*column 3 .* has no header"),
        ("file,caption,notes\na.avi,A man runs, then stops\n", "line 2: 'then stops' may continue the caption"),
        ("file,caption\na.avi,A dog runs into\nthe sea\n", "line 3: 'the sea' .* may continue the caption above"),
        ("file,caption\na.avi,a dog\nb.avi;a cat\n", "line 3: no ','"),
    ],
)
def test_parse_table_rejects_misaligned_row(parse_text, text, message):
    with pytest.raises(LabelError, match=message):
        parse_text(text)


def test_parse_table_reads_unheaded_column_as_requested(parse_text):
    text = "file,caption\na.avi,A dog runs,A dog swims\n"
    assert parse_text(text, caption_columns=["caption"]).captions == {"a.avi": ["A dog runs"]}
    assert parse_text(text, caption_columns=["2", "3"]).captions == {"a.avi": ["A dog runs", "A dog swims"]}


@pytest.mark.parametrize("header", ["", "file,caption\n"])
def test_parse_table_rejoins_unquoted_commas_in_every_row(parse_text, header):
    labels = parse_text(header + "a.avi,A dog runs, barking\nb.avi,A flock of 1,000 birds\n")
    assert labels.captions == {"a.avi": ["A dog runs, barking"], "b.avi": ["A flock of 1,000 birds"]}


def test_parse_table_accepts_padded_split(parse_text):
    assert parse_text("file,caption,split\na.avi,A dog runs, Train.\nb.avi,A cat, test").splits == {
        "a.avi": "train",
        "b.avi": "test",
    }


def test_parse_table_skips_header_of_ids_without_extension(parse_text):
    assert parse_text("Clip,What happens\nv1,A dog runs\n").captions == {"v1": ["A dog runs"]}


def test_parse_table_warns_when_first_row_may_be_data(parse_text, caplog):
    assert list(parse_text("intro,A dog runs fast\nb.avi,A cat sits\n").captions) == ["b.avi"]
    assert "line 1 names no file" in caplog.text


def test_parse_table_reads_corrections_export_verbatim(parse_text, caplog):
    labels = parse_text(
        "file,caption,source,start,end\n"
        'cuts/1/a_1000-2000.mp4,"[a dog, a cat] | two pets play",/videos/a.mp4,1.0,2.0\n'
        "/videos/b.mp4,a cat sits,/videos/b.mp4,0.0,7.5\n"
        ",she turns,/videos/c.mp4,1.0,2.0\n"
    )
    assert labels.captions == {
        "cuts/1/a_1000-2000.mp4": ["[a dog, a cat] | two pets play"],
        "/videos/b.mp4": ["a cat sits"],
    }
    assert "skipping 1 corrections" in caplog.text
