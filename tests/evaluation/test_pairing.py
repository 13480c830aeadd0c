from pathlib import Path

import pytest

from video2text.annotations.reader import read_labels
from video2text.errors import LabelError
from video2text.evaluation.pairing import pair_predictions, read_predictions

TIMED_LABELS = "file,start,end,caption\na.avi,0,4,a dog runs\na.avi,4,9,a dog swims\na.avi,9,20,a dog sleeps\n"


def pair_files(paths, labels_path, **options):
    return pair_predictions(list(map(read_predictions, paths)), read_labels(labels_path), **options)


def get_hypotheses(pairing):
    return {clip.name: clip.hypotheses for clip in pairing.clips}


def test_pair_predictions_uses_same_clips_for_every_file(write_predictions, labels_path):
    paths = [write_predictions("1.jsonl", {"b": "x", "a": "y"}), write_predictions("2.jsonl", {"c.mp4": "z", "b": "w"})]
    pairing = pair_files(paths, labels_path)
    assert get_hypotheses(pairing) == {"a": ["y", ""], "b": ["x", "w"], "c": ["", "z"]}
    assert (pairing.missing, pairing.split) == ([["c"], ["a"]], "validate")
    pairing = pair_files(paths, labels_path, allow_missing=True)
    assert (get_hypotheses(pairing), pairing.omitted_count) == ({"b": ["x", "w"]}, 2)


@pytest.mark.parametrize(
    ("split", "first_number", "clip_count"), [(None, 1301, 670), ("msvd", 1301, 670), ("val", 1201, 100)]
)
def test_pair_predictions_defaults_to_msvd_test_split(write_predictions, split, first_number, clip_count):
    path = write_predictions("all.jsonl", {f"vid{number}": "a dog" for number in range(1, 1971)})
    clips = pair_files([path], path, split=split).clips
    assert (clips[0].name, len(clips)) == (f"vid{first_number}", clip_count)


def test_pair_predictions_matches_segments_by_temporal_iou(write_predictions):
    Path("timed.csv").write_text(TIMED_LABELS)
    ranges = {"runs": (0, 3.5), "swims": (3.5, 10), "sits": (10, 12)}
    records = [
        {"path": "v/a.avi", "start": start, "end": end, "caption": text} for text, (start, end) in ranges.items()
    ]
    pairing = pair_files([write_predictions("timeline.jsonl", records)], Path("timed.csv"))
    assert get_hypotheses(pairing) == {"a.avi#t=0,4": ["runs"], "a.avi#t=4,9": ["swims"], "a.avi#t=9,20": [""]}


def test_read_predictions_skips_timeline_summaries(write_predictions):
    records = []
    for path in "a.avi", "b.avi":
        segment = {"path": path, "start": 0, "end": 4, "caption": "a dog runs", "confidence": 0.5}
        records += [segment | {"text": [{"start": 0, "end": 4, "text": "Title"}]}, {"path": path, "summary": "A dog."}]
    predictions = read_predictions(write_predictions("timeline.jsonl", records))
    assert predictions.captions == {"a.avi#t=0,4": ["a dog runs"], "b.avi#t=0,4": ["a dog runs"]}


def test_pair_predictions_pools_segments_for_whole_file_prediction(write_predictions, caplog):
    Path("timed.csv").write_text(TIMED_LABELS)
    [clip] = pair_files([write_predictions("whole.jsonl", {"a.avi": "a dog"})], Path("timed.csv")).clips
    assert (clip.name, len(clip.references)) == ("a.avi", 3)
    assert "references of all its segments" in caplog.text


def test_pair_predictions_accepts_two_rows_of_moved_file(write_predictions, labels_path):
    record = {"caption": "a dog", "confidence": 0.5, "content_id": "1111"}
    records = [{"path": "old/a.avi"} | record, {"path": "new/a.avi"} | record]
    assert get_hypotheses(pair_files([write_predictions("out.jsonl", records)], labels_path))["a"] == ["a dog"]
    records[1]["content_id"] = "2222"
    with pytest.raises(LabelError, match=r"matches both old/a\.avi and new/a\.avi"):
        pair_files([write_predictions("out.jsonl", records)], labels_path)


def test_pair_predictions_rejects_two_captions_for_one_file(write_predictions, labels_path):
    path = write_predictions("out.jsonl", [{"path": "a", "caption": text} for text in ("a dog", "a cat")])
    with pytest.raises(LabelError, match="more than one caption for a"):
        pair_files([path], labels_path)


def test_read_predictions_reads_csv_without_content_ids():
    Path("out.csv").write_text(
        '\ufeff"path","caption","confidence","model","alternatives"\r\n'
        '"\'-a.avi","a dog runs",0.5,"builtin","a dog is running | a wet dog runs"\r\n',
        "utf-8",
    )
    assert read_predictions(Path("out.csv")).captions == {"-a.avi": ["a dog runs"]}


def test_read_predictions_joins_lines_and_unwraps_list():
    Path("out.csv").write_text("file,caption\na,\"A dog runs.\nIt is wet.\"\nb,['a cat']\n")
    assert read_predictions(Path("out.csv")).captions == {"a": ["A dog runs. It is wet."], "b": ["a cat"]}
