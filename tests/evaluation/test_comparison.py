import pytest

from video2text.evaluation.comparison import build_summary, compare_systems
from video2text.evaluation.pairing import EvaluationClip, Pairing
from video2text.evaluation.scores import compute_scores

ANIMALS = "dog cat cow hen fox pig owl bee ant elk yak emu".split()
REFERENCES = [[f"a {animal} runs in a field", f"the {animal} is running"] for animal in ANIMALS]
GENERIC = ["A dog runs."] * 6 + ["a dog runs in a field"] * 6
SPECIFIC = [f"a {animal} runs in {'a field' if index % 2 else 'circles'}" for index, animal in enumerate(ANIMALS)]


def summarize_systems(*systems):
    clips = [
        EvaluationClip(name, references, list(hypotheses), [])
        for name, references, *hypotheses in zip(ANIMALS, REFERENCES, *systems, strict=False)
    ]
    comparison = compare_systems(list("xyz"[: len(systems)]), Pairing(clips, [[] for _ in systems], None, 0))
    return [build_summary(comparison, index) for index in range(len(systems))]


def test_compare_systems_gives_corpus_scores_inside_intervals():
    for hypotheses, summary in zip((GENERIC, SPECIFIC), summarize_systems(GENERIC, SPECIFIC), strict=True):
        for name, expected in compute_scores(hypotheses, REFERENCES).items():
            low, high = summary[f"{name}_interval"]
            assert summary[name] == pytest.approx(expected, abs=0.005)
            assert low < summary[name] < high


def test_compare_systems_tests_each_system_against_first():
    first, better, same = summarize_systems(GENERIC, SPECIFIC, GENERIC)
    assert "cider_p_value" not in first
    assert 0 < better["cider_p_value"] < 0.01
    assert {value for key, value in same.items() if key.endswith("_p_value")} == {1}
    assert same["cider_interval"] == first["cider_interval"] == summarize_systems(GENERIC)[0]["cider_interval"]


def test_compare_systems_measures_diversity_on_tokens():
    [summary] = summarize_systems(["A dog runs.", "a dog runs", "a cat", "a cow sits"])
    assert (summary["vocabulary_size"], summary["distinct_caption_share"]) == (6, 0.75)
    assert summary["mean_caption_length"] == 2.75
