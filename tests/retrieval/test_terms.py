import pytest
from hypothesis import given
from hypothesis import strategies as st

from video2text.retrieval.terms import create_snippet, split_file_name, split_terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Zoë's CAFÉ", "zoe cafe"),
        ("Zoe\u0308", "Zoë"),
        ("Straße", "STRASSE"),
        ("4,817 boxes", "4817 box"),
        ("horses, dogs and glasses", "horse dog and glass"),
        ("O’Brien", "O'Brien"),
        ("ＡＢ１２", "ab 12"),
        ("IMG_2041", "img2041"),
    ],
)
def test_split_terms_ignores_spelling_variants(text, query):
    assert split_terms(text) == split_terms(query)


@pytest.mark.parametrize(
    ("first", "second"), [("Browning", "brown"), ("3.14", "314"), ("3.14", "3 14"), ("किला", "कील")]
)
def test_split_terms_distinguishes_different_words(first, second):
    assert split_terms(first) != split_terms(second)


def test_split_terms_separates_unspaced_script():
    assert split_terms("在北京开会") == list("在北京开会")


@given(st.text())
def test_split_terms_yields_single_fts_tokens(text):
    assert all(term and all(c.isalnum() or not c.isascii() for c in term) for term in split_terms(text))


def test_split_file_name_adds_camel_case_words():
    assert split_file_name("beachTrip") == ["beachtrip", "beach", "trip"]


def test_create_snippet_surrounds_first_term():
    snippet = create_snippet("word " * 100 + "Okafor\nspoke " + "word " * 100, ["okafor"])
    assert (snippet[:5], "Okafor spoke" in snippet, snippet[-1], len(snippet) <= 162) == ("…word", True, "…", True)
