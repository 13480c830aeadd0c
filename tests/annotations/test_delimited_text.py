import pytest

from video2text.errors import LabelError


@pytest.mark.parametrize(
    "text",
    [
        'file,caption\na.avi,"never closed\nb.avi,a dog\n',
        'file,caption\na.avi,"A dog runs\nb.avi,A cat sits\nc.avi,A screen of 5"\nd.avi,A cow\n',
        'id,caption\nx,"A dog runs\ny,A cat sits"\n',
        'id, caption\nv1, "A dog runs\nv2, A cat sits"\n',
        'caption;file\n"A dog runs;a.avi\nA cat sits";b.avi\n',
        'file,caption,notes\na.avi,A dog runs,"dark\nb.avi,A cat sits,ok"\n',
        'file,caption\na.avi,"A dog runs\nb.avi,"A cat, sitting"\n',
    ],
)
def test_parse_delimited_text_rejects_stray_quote(parse_text, text):
    with pytest.raises(LabelError, match="line 2: a quotation mark"):
        parse_text(text)


def test_parse_delimited_text_keeps_unbalanced_quotes_in_tsv(parse_text):
    text = 'a.jpg#0\t" Stop " says a sign\na.jpg#1\t"A lone quote\nb.jpg#0\tA dog runs\n'
    expected = {"a.jpg": ['" Stop " says a sign', '"A lone quote'], "b.jpg": ["A dog runs"]}
    assert parse_text(text).captions == expected
    assert parse_text(text + 'c.jpg#0\tA 5"\n').captions == expected | {"c.jpg": ['A 5"']}


def test_parse_delimited_text_counts_lines_of_multiline_cells(parse_text):
    with pytest.raises(LabelError, match="line 4: a caption with no file"):
        parse_text('file,caption\na.avi,"A dog runs to\nthe sea"\n,A cat sits\n')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my holiday.mp4 a beach at dusk\n", {"my holiday.mp4": ["a beach at dusk"]}),
        ("v1 dog, running\nv2 cat, sitting\n", {"v1": ["dog, running"], "v2": ["cat, sitting"]}),
        ("AO8RW 0.0 6.9##a person sits.\n", {"AO8RW#t=0,6.9": ["a person sits."]}),
    ],
)
def test_parse_delimited_text_reads_id_caption_lines(parse_text, text, expected):
    assert parse_text(text).captions == expected


def test_parse_delimited_text_reads_headerless_ids_with_spaces(parse_text):
    labels = parse_text("my clip,a dog runs\nother clip,a cat sits\n")
    assert labels.captions == {"my clip": ["a dog runs"], "other clip": ["a cat sits"]}
