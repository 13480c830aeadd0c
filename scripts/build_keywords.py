"""Build video2text/captioning/keywords.npz from the vocabulary in keywords.txt, and calibrate it on training images.

A label's classifier is linear in SigLIP's image embedding. It combines the label's text embedding, the part of that
embedding that other labels do not share, and the label's frequency in training captions. The combination is fitted to
predict whether an image's reference captions mention the label. Captions omit much that is visible, so precision
against them underestimates how often a keyword is true.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from measuring import create_parser
from video2text.annotations.reader import read_labels
from video2text.backbones import BACKBONES
from video2text.backbones.text_encoder import embed_with_siglip
from video2text.captioning.keywords import TABLE_PATH, select_keywords
from video2text.features.extraction import extract_features
from video2text.media.reader import open_media
from video2text.runtime.tensors import l2_normalize, pool_embeddings
from video2text.text.lexicon import FUNCTION_WORDS

VOCABULARY_PATH = Path(__file__).with_name("keywords.txt")
PROMPTS = "{}", "a photo of {}"
COCO_IMAGE_COUNT, MSRVTT_FRAME_COUNT, MSRVTT_FRAME_STRIDE, SCORING_IMAGE_COUNT = 330, 350, 12, 100
TARGET_PRECISION = 0.8
"""The fraction of selected keywords that a reference caption mentions, in cross-validation."""
MENTION_WEIGHT = 0.5
"""The weight of the classifier that uses caption statistics. Alone, it favors frequent words, even if unseen."""
MIN_FREQUENCY = 1e-4
DECORRELATION_PENALTY, RESIDUAL_PENALTY = 5.0, 0.5
RESIDUAL_STEP_COUNT, RESIDUAL_BIAS_SCALE = 100, 0.3
FOLD_COUNT = 4

type Vocabulary = list[list[str]]
"""Each label, followed by its synonyms."""


def read_vocabulary() -> Vocabulary:
    lines = [line for line in VOCABULARY_PATH.read_text().splitlines() if line and line[0] not in "#["]
    return [entry.split("|") for line in lines for entry in line.split(", ")]


def get_match_words(text: str) -> set[str]:
    """Return the content words, without a plural ending."""
    words = set(re.findall("[a-z]+", text.lower())) - FUNCTION_WORDS
    return {re.sub("(?<=ch|sh|ss)es$|(?<=[^s])s$", "", word) for word in words}


def find_mentions(vocabulary: Vocabulary, texts: Sequence[str]) -> list[set[int]]:
    """For each label, return the indices of the texts that contain all its words, or all those of a synonym."""
    postings = defaultdict(set)
    for index, text in enumerate(texts):
        for word in get_match_words(text):
            postings[word].add(index)
    return [
        set().union(*(set.intersection(*(postings[word] for word in get_match_words(name))) for name in names))
        for names in vocabulary
    ]


def create_targets(vocabulary: Vocabulary, references: Iterable[list[str]]) -> np.ndarray:
    """Return whether any caption of each image mentions each label, with shape (image_count, label_count)."""
    texts = [" ".join(captions) for captions in references]
    targets = np.zeros((len(texts), len(vocabulary)), bool)
    for column, rows in enumerate(find_mentions(vocabulary, texts)):
        targets[list(rows), column] = True
    return targets


def compute_frequencies(vocabulary: Vocabulary, references: Iterable[list[str]]) -> np.ndarray:
    captions = [caption for captions in references for caption in captions]
    return np.array([len(rows) for rows in find_mentions(vocabulary, captions)]) / len(captions)


def embed_labels(labels: Sequence[str], cache_path: Path) -> np.ndarray:
    """Return each label's mean prompt embedding, centered over the vocabulary and normalized."""
    embeddings = dict(np.load(cache_path)) if cache_path.exists() else {}
    prompts = [[prompt.format(label) for prompt in PROMPTS] for label in labels]
    if missing_prompts := [prompt for row in prompts for prompt in row if prompt not in embeddings]:
        embeddings |= dict(zip(missing_prompts, embed_with_siglip(missing_prompts), strict=True))
        np.savez(cache_path, **embeddings)
    pooled = np.stack([pool_embeddings(np.stack([embeddings[prompt] for prompt in row])) for row in prompts])
    return l2_normalize(pooled - pooled.mean(axis=0))


def embed_media(path: Path, cache_directory: Path) -> np.ndarray:
    """Return the pooled SigLIP embedding of an image, or of two frames of a video."""
    cache_path = cache_directory / f"{path.stem}.npy"
    if not cache_path.exists():
        source, backbone = open_media(path), BACKBONES["siglip"]
        sample = source.sample([0.5] if source.is_still else [0.25, 0.75], backbone.image_size)
        np.save(cache_path, pool_embeddings(extract_features(backbone, sample)["features"]))
    return np.load(cache_path)


def fit_shared_classifier(
    images: np.ndarray, targets: np.ndarray, directions: Sequence[np.ndarray], priors: Sequence[np.ndarray]
) -> np.ndarray:
    """Fit one logistic regression for all labels, over similarities to `directions` and the per-label `priors`.

    Args:
        images: Shape (image_count, 769): embeddings, and a constant 1.
        targets: Shape (image_count, label_count).
        directions: Arrays of shape (label_count, 768).
        priors: Arrays of shape (label_count,).

    Returns:
        Each label's weights and bias, of shape (label_count, 769).
    """
    priors = [*priors, *(direction @ images[:, :-1].mean(axis=0) for direction in directions)]
    terms = [np.pad(direction, ((0, 0), (0, 1))) for direction in directions]
    terms += [np.pad(prior[:, None], ((0, 0), (images.shape[1] - 1, 0))) for prior in priors]
    inputs = np.stack([(images @ term.T).ravel() for term in terms], axis=1)
    mean, std = inputs.mean(axis=0), inputs.std(axis=0)
    is_candidate = inputs[:, 0] > mean[0] + std[0]  # only high similarities can become keywords
    regression = LogisticRegression().fit(((inputs - mean) / std)[is_candidate], targets.ravel()[is_candidate])
    coefficients = regression.coef_[0] / std
    weights = np.tensordot(coefficients, terms, axes=1)
    weights[:, -1] += regression.intercept_[0] - coefficients @ mean
    return weights


def fit_residuals(images: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return an L2-penalized correction of each label's `weights`. It is significant only for frequent labels."""
    mean = images[:, :-1].mean(axis=0)
    inputs = np.column_stack([images[:, :-1] - mean, np.full(len(images), RESIDUAL_BIAS_SCALE)]).astype(np.float32)
    logits, residuals = (images @ weights.T).astype(np.float32), np.zeros(weights.shape, np.float32)
    step_size = 1 / (np.linalg.norm(inputs, 2) ** 2 / 4 + RESIDUAL_PENALTY)
    for _ in range(RESIDUAL_STEP_COUNT):
        errors = targets - expit(logits + inputs @ residuals.T)
        residuals += step_size * (errors.T @ inputs - RESIDUAL_PENALTY * residuals)
    residuals[:, -1] = RESIDUAL_BIAS_SCALE * residuals[:, -1] - residuals[:, :-1] @ mean
    return residuals


def fit_classifiers(images: np.ndarray, targets: np.ndarray, texts: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Average a classifier on the text embeddings alone with one that also learns from the captions."""
    decorrelated = np.linalg.solve(texts @ texts.T + DECORRELATION_PENALTY * np.eye(len(texts)), texts)
    directions = texts, decorrelated
    zero_shot_weights = fit_shared_classifier(images, targets, directions, [])
    mention_weights = fit_shared_classifier(images, targets, directions, [np.log(frequencies + MIN_FREQUENCY)])
    mention_weights += fit_residuals(images, targets, mention_weights)
    return MENTION_WEIGHT * mention_weights + (1 - MENTION_WEIGHT) * zero_shot_weights


def calibrate_threshold(images: np.ndarray, targets: np.ndarray, texts: np.ndarray, frequencies: np.ndarray) -> float:
    """Return the lowest logit above which the cross-validated precision reaches `TARGET_PRECISION`."""
    logits = np.zeros(targets.shape)
    for fold in range(FOLD_COUNT):
        is_held_out = np.arange(len(images)) % FOLD_COUNT == fold
        weights = fit_classifiers(images[~is_held_out], targets[~is_held_out], texts, frequencies)
        logits[is_held_out] = images[is_held_out] @ weights.T
    order = np.argsort(-logits.ravel())
    precisions = targets.ravel()[order].cumsum() / np.arange(1, len(order) + 1)
    last_index = np.flatnonzero(precisions >= TARGET_PRECISION)[-1]
    print(f"Calibration: {(last_index + 1) / len(images):.1f} keywords for each of {len(images)} images")
    return float(logits.ravel()[order[last_index]])


def read_coco_references(captions_path: Path) -> dict[Path, list[str]]:
    """Return the captions by image path, in order. The images are in `images/` beside `captions_path`."""
    captions = read_labels(captions_path).captions
    return {captions_path.with_name("images") / name: captions[name] for name in sorted(captions)}


def build_table(data_directory: Path, coco_captions_path: Path, work_directory: Path) -> None:
    vocabulary = read_vocabulary()
    labels = [names[0] for names in vocabulary]
    coco_references = read_coco_references(coco_captions_path)
    msrvtt_captions = read_labels(data_directory / "msrvtt/other_captions.tsv").captions
    frames = sorted((data_directory / "msrvtt/frames").iterdir())[::MSRVTT_FRAME_STRIDE][:MSRVTT_FRAME_COUNT]
    references = dict(list(coco_references.items())[:COCO_IMAGE_COUNT])
    references |= {frame: msrvtt_captions[frame.stem] for frame in frames}
    images = np.stack([np.append(embed_media(path, work_directory / "embeddings"), 1) for path in references])
    targets = create_targets(vocabulary, references.values())
    texts = embed_labels(labels, work_directory / "prompts.npz")
    corpora = coco_references.values(), msrvtt_captions.values()
    frequencies = np.mean([compute_frequencies(vocabulary, corpus) for corpus in corpora], axis=0)
    threshold = calibrate_threshold(images, targets, texts, frequencies)
    weights = fit_classifiers(images, targets, texts, frequencies)
    thresholds = (threshold - weights[:, -1]).astype(np.float32)
    np.savez_compressed(TABLE_PATH, labels=labels, weights=weights[:, :-1].astype(np.float16), thresholds=thresholds)


def report_keywords(data_directory: Path, cache_directory: Path) -> None:
    """Print the precision against COCO's validation captions, and the keywords of the everyday clips."""
    vocabulary = read_vocabulary()
    columns = {names[0]: column for column, names in enumerate(vocabulary)}
    references = dict(
        list(read_coco_references(data_directory / "coco/captions_val2017.json").items())[:SCORING_IMAGE_COUNT]
    )
    is_mentioned = [
        targets[columns[keyword]]
        for path, targets in zip(references, create_targets(vocabulary, references.values()), strict=True)
        for keyword in select_keywords(embed_media(path, cache_directory), 5)
    ]
    print(f"COCO: {len(is_mentioned)} keywords for {len(references)} images, {np.mean(is_mentioned):.0%} in a caption")
    for path in sorted((data_directory / "everyday").iterdir()):
        print(f"{path.name}: {', '.join(select_keywords(embed_media(path, cache_directory), 5))}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument(
        "coco", type=Path, help="a COCO captions file of training images, which are in images/ beside it"
    )
    parser.add_argument("--report", action="store_true", help="also run the result on the scoring sets")
    args = parser.parse_args()
    work_directory = args.work / "keywords"
    (work_directory / "embeddings").mkdir(parents=True, exist_ok=True)
    build_table(args.data, args.coco, work_directory)
    if args.report:
        report_keywords(args.data, work_directory / "embeddings")


if __name__ == "__main__":
    main()
