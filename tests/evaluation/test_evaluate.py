import json
from pathlib import Path

import pytest

PARTIAL_PREDICTIONS = {"videos/a.avi": "A dog runs.", "videos/b.avi": "a cat sits", "videos/x.avi": "a fox"}


def test_evaluate_scores_missing_predictions_as_empty_and_fails(run_command, write_predictions, labels_path):
    path = write_predictions("out.jsonl", PARTIAL_PREDICTIONS)
    status, stdout, stderr = run_command("evaluate", path, "--captions", labels_path, "--json")
    scores = json.loads(stdout)
    assert (status, scores["clips"], scores["missing"], scores["complete"]) == (1, 2, 1, False)
    assert scores["rouge_l"] == 66.67
    assert "1 of 3 clips have no prediction, and are scored as empty captions: c" in stderr


def test_evaluate_allow_missing_scores_predicted_clips(run_command, write_predictions, labels_path):
    arguments = "evaluate", write_predictions("out.jsonl", PARTIAL_PREDICTIONS), "--captions", labels_path
    status, stdout, stderr = run_command(*arguments, "--json", "--similarity", "--allow-missing")
    scores = json.loads(stdout)
    assert (status, scores["clips"], scores["missing"], scores["rouge_l"], scores["complete"]) == (0, 2, 1, 100, False)
    assert scores["similarity"] > 90
    assert len(scores["similarity_interval"]) == 2
    assert "1 of 3 clips have no prediction, and are not scored: c" in stderr
    assert "videos/x.avi" in stderr
    assert run_command(*arguments, "--split", "train")[0] == 1
    assert run_command(*arguments, "--split", "msvd")[0] == 2


def test_evaluate_explains_undefined_cider(run_command, write_predictions, labels_path):
    path = write_predictions("out.jsonl", {"d": "a hen"})
    status, stdout, stderr = run_command("evaluate", path, "--captions", labels_path, "--json")
    scores = json.loads(stdout)
    assert (status, scores["cider"], scores["cider_interval"], scores["rouge_l"]) == (0, None, None, 100)
    assert "CIDEr is undefined for one clip" in stderr


def test_evaluate_passes_column_flags_to_references(run_command, write_predictions):
    Path("labels.csv").write_text("File name,What happens,Comments\na.avi,A dog runs,ok\nb.avi,A cat sits,ok\n")
    path = write_predictions("out.jsonl", {"a.avi": "a dog runs", "b.avi": "a cat sits"})
    status, stdout, stderr = run_command("evaluate", path, "--captions", "labels.csv")
    assert (status, stdout) == (1, "")
    assert "--caption-column" in stderr
    _, stdout, _ = run_command(
        "evaluate", path, "--captions", "labels.csv", "--caption-column", "What happens", "--json"
    )
    assert (json.loads(stdout)["rouge_l"], json.loads(stdout)["complete"]) == (100, True)


@pytest.mark.parametrize("output", ["--per-clip=labels.csv", "--per-clip=other.csv", "--report=other.csv"])
def test_evaluate_never_overwrites_user_file(run_command, write_predictions, labels_path, output):
    content = labels_path.read_text()
    Path("other.csv").write_text(content)
    path = write_predictions("out.jsonl", {"d": "a hen"})
    assert run_command("evaluate", path, "--captions", labels_path, output)[0] == 2
    assert labels_path.read_text() == Path("other.csv").read_text() == content


def test_evaluate_reproduces_published_baselines(run_command, data):
    paths = [data / f"msvd/dev/baselines/{name}.jsonl" for name in ("vgg16-lstm-greedy", "smolvlm2-256m")]
    _, stdout, _ = run_command("evaluate", *paths, "--captions", data / "msvd/dev/testing_label.json", "--json")
    scores = [json.loads(line)[name] for line in stdout.splitlines() for name in ("bleu4", "rouge_l", "cider")]
    assert scores == pytest.approx([31.4, 58.7, 49.0, 27.3, 57.6, 67.5], abs=0.05)
