import csv
import json
from pathlib import Path
from statistics import fmean

import pytest


def test_write_per_clip_scores_averages_to_corpus_score(run_command, write_predictions, labels_path):
    paths = [
        write_predictions("1.jsonl", {"a": "a dog", "b": "=cat()", "c": "a cow"}),
        write_predictions("2.jsonl", {"a": "a dog runs", "b": "a cat", "c": "a hen"}),
    ]
    for _ in range(2):  # the second run replaces the first one's file
        status, stdout, _ = run_command("evaluate", *paths, "--captions", labels_path, "--json", "--per-clip", "s.csv")
        assert status == 0
    rows = list(csv.DictReader(Path("s.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["clip"], row["caption"]) for row in rows[:3]] == [("a", "a dog"), ("b", "'=cat()"), ("c", "a cow")]
    for path, line in zip(paths, stdout.splitlines(), strict=True):
        for metric in "cider", "rouge_l", "meteor":
            mean = fmean(float(row[metric]) for row in rows if row["predictions"] == path.name)
            assert mean == pytest.approx(json.loads(line)[metric], abs=0.006)


def test_format_summary_marks_incomplete_scores(run_command, write_predictions, labels_path):
    path = write_predictions("1.jsonl", {"a": "a dog runs", "b": "a cat sits"})
    _, stdout, _ = run_command("evaluate", path, path, "--captions", labels_path)
    assert [line.split() for line in stdout.splitlines() if line.startswith("rouge_l")] == [
        "rouge_l 66.67 95% CI [0.00, 100.00] (incomplete)".split(),
        "rouge_l 66.67 95% CI [0.00, 100.00] p=1.0000 (incomplete)".split(),
    ]
