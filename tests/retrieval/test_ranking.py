"""Hybrid ranking, on synthetic embeddings: a shot and a query are similar only if they have the same subject."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from video2text import Library
from video2text.errors import UsageError
from video2text.retrieval import corrected_shots, ranking
from video2text.retrieval import library as library_module
from video2text.retrieval.database import FileRecord, NewShot
from video2text.retrieval.transcripts import write_transcript
from video2text.transcription.timed_text import TimedText
from video2text.transcription.transcriber import Transcript

SUBJECTS = ["horse", "lion", "slide", "dog", "other"]
SYNONYMS = {"puppy": "dog"}


def embed_text(text):
    words = [SYNONYMS.get(word, word) for word in text.split()]
    subject = next((subject for subject in SUBJECTS if subject in words), "other")
    return np.eye(768, dtype=np.float32)[SUBJECTS.index(subject)]


def store_file(library, name, subjects=(), caption=None, speech=(), text=(), content_id=None):
    """Store a shot of 10 s for each subject."""
    shots = [
        NewShot(
            10 * n, 10 * n + 10, caption or f"a {subject}", 0.5, 0.15 * embed_text(subject), embed_text(subject), b""
        )
        for n, subject in enumerate(subjects)
    ]
    library.index.store_file(FileRecord(Path("/", name), content_id or name, "", ""), "model", shots)
    transcript = Transcript(tuple(TimedText(*item) for item in speech), "en", tuple(TimedText(*item) for item in text))
    with library.index.connection.begin_transaction() as sqlite:
        write_transcript(sqlite, content_id or name, transcript, {"speech": "a", "ocr": "b"})


def correct_file(library, name, caption):
    return library.corrections.add_correction(name, Path(name), caption, None)


def search_names(library, query, top=10):
    return [hit.shot.path.name for hit in library.search(query, top) if not hit.is_weak]


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setattr(library_module, "embed_sentence", embed_text)
    monkeypatch.setattr(corrected_shots, "embed_caption", lambda text: embed_text(text) * (embed_text(text)[4] == 0))
    monkeypatch.setattr(ranking, "remove_generic_component", lambda embedding: embedding)
    with Library(create=True) as library:
        library.index.connection.fetch_rows("PRAGMA synchronous = OFF")
        store_file(library, "a.mp4", ["horse"])
        store_file(library, "b.mp4", ["horse"], caption="a cow")
        store_file(library, "c.mp4", ["lion"])
        speech = [
            (1, 3, "Welcome, and thank you to Maria"),
            (3, 5, "Okafor for the invitation."),
            (14, 16, "It cost 4,817 euros."),
        ]
        store_file(library, "talk.mp4", ["slide"] * 2, speech=speech, text=[(10, 20, "Budget 2031\n在北京开会")])
        yield library


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("okafor", ("speech", "Okafor for the invitation.", 3, 5, 0)),
        ("Maria Okafor", ("speech", "Welcome, and thank you to Maria", 1, 3, 0)),
        ("4817", ("speech", "It cost 4,817 euros.", 14, 16, 10)),
        ("a slide about the budget", ("text", "Budget 2031 在北京开会", 10, 20, 10)),
        ("北京", ("text", "Budget 2031 在北京开会", 10, 20, 10)),
        ("talk", ("file name", "talk.mp4", 0, 10, 0)),
        ("a horse", ("caption", "a horse", 0, 10, 0)),
    ],
)
def test_search_reports_source_snippet_and_time(library, query, expected):
    record = library.search(query)[0].to_record()
    assert tuple(record[key] for key in ("match", "snippet", "start", "end", "shot_start")) == expected
    assert record["weak"] is False


def test_search_ranks_phrase_above_scattered_words(library):
    store_file(library, "scattered.mp4", ["dog"], speech=[(0, 1, "the report from the harbour")])
    store_file(library, "phrase.mp4", ["dog"], speech=[(0, 1, "the harbour report")])
    assert search_names(library, "harbour report") == ["phrase.mp4", "scattered.mp4"]


def test_search_ranks_visual_matches_above_mentions_and_wrong_captions(library):
    store_file(library, "lecture.mp4", ["slide"], speech=[(n, n + 1, "consider a horse") for n in range(9)])
    store_file(library, "miscaptioned.mp4", ["dog"], caption="a horse")
    assert search_names(library, "a horse", 20) == ["a.mp4", "b.mp4", *["lecture.mp4"] * 9]


def test_search_ranks_word_in_correction_first(library):
    correction = correct_file(library, "c.mp4", "Nala watches a horse")
    assert search_names(library, "nala") == ["c.mp4"]
    assert search_names(library, "horse") == ["c.mp4", "a.mp4", "b.mp4"]
    library.corrections.delete_correction(correction.id)
    assert search_names(library, "nala") == []


@pytest.mark.parametrize("query", ["a horse", "a horse at the farm", "a slide", "a submarine"])
def test_search_scores_ignore_unrelated_correction(library, query):
    expected = [(hit.shot.id, hit.score) for hit in library.search(query)]
    correct_file(library, "c.mp4", "a lioness at the zoo")
    assert [(hit.shot.id, hit.score) for hit in library.search(query)] == expected


def test_search_matches_paraphrase_of_correction(library):
    correct_file(library, "c.mp4", "my puppy")
    hit = library.search("a dog")[0]
    assert (hit.shot.path.name, hit.match.source, hit.is_weak) == ("c.mp4", "correction", False)


def test_search_matches_name_of_one_copy_only(library):
    store_file(library, "original.mp4", ["dog"] * 3, content_id="same")
    library.index.update_files([FileRecord(Path("/norwayTrip.mp4"), "same", "", "")], {})
    assert search_names(library, "Norway") == ["norwayTrip.mp4"]
    assert len(library.search("Norway", 100)) == library.index.count_rows()["shots"]


def test_search_ignores_medium_words_in_file_names(library):
    store_file(library, "video1.mp4", ["dog"])
    assert search_names(library, "a video of a horse") == ["a.mp4", "b.mp4"]


def test_search_finds_speech_of_file_without_shots(library):
    store_file(library, "radio.mp3", speech=[(5, 7, "the shipping forecast")])
    hit = library.search("shipping forecast")[0]
    assert (hit.shot.path.name, hit.shot.id, hit.match.start, hit.is_weak) == ("radio.mp3", None, 5, False)


def test_search_treats_query_as_text(library):
    assert search_names(library, "okafor NOT invitation")[:1] == ["talk.mp4"]
    assert search_names(library, "oka*") == []

    @given(
        st.text("\"'*^:(){}-+, \0\ud800aNOTER1", min_size=1).filter(str.strip) | st.text(min_size=1).filter(str.strip)
    )
    def assert_search_succeeds(query):
        assert len(library.search(query, 3)) == 3

    assert_search_succeeds()


def test_search_command_reports_no_match(library, run_command):
    status, stdout, stderr = run_command("search", "a submarine", "--json", "--top", 3)
    assert (status, stdout.count('"weak": true'), "Nothing matches" in stderr) == (0, 3, True)
    assert run_command("search", "okafor")[2] == ""


@pytest.mark.parametrize("query", ["a horse", "okafor", "talk"])
def test_search_pages_partition_results(library, query):
    store_file(library, "long.mp4", ["horse", "dog"] * 6)
    pages = [library.search(query, 4, offset=offset) for offset in range(0, 24, 4)]
    assert [hit for page in pages for hit in page] == library.search(query, 10**30)
    with pytest.raises(UsageError, match="offset must be at least 0, got -1"):
        library.search(query, offset=-1)


def test_search_like_shot_omits_that_shot(library):
    hits = library.search_like_shot(library.list_shots()[0].id, 2)
    assert [(hit.shot.path.name, hit.is_weak) for hit in hits] == [("b.mp4", False), ("c.mp4", True)]
    with pytest.raises(UsageError, match="no shot with id 99"):
        library.search_like_shot(99)


def test_list_shots_pages_corrected_shots_by_path(library):
    correct_file(library, "c.mp4", "Nala")
    shots = library.list_shots(2, 3)
    assert [(shot.path.name, shot.start, shot.caption) for shot in shots] == [
        ("c.mp4", 0, "Nala"),
        ("talk.mp4", 0, "a slide"),
        ("talk.mp4", 10, "a slide"),
    ]


def test_removed_file_leaves_no_text_in_index(library):
    library.index.update_files([], {Path("/talk.mp4"): None})
    library.index.delete_unreferenced_contents()
    assert search_names(library, "okafor") == []
    assert b"kafor" not in Path("video_index/index.sqlite").read_bytes()
