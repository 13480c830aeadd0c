"""Train the adapter of `search` on MSR-VTT's training frames and their captions.

    python scripts/build_search_adapter.py DATA WORK

docs/benchmarks.md gives the layout of DATA. WORK caches the embeddings, and may be that of `build_builtin.py`. The
clips that have a video file are for tuning and scoring, so only their names are read, to exclude them.
"""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from builtin.feature_store import FeatureStore
from builtin.sentence_embedder import SentenceEmbedder
from builtin.sources import CAPTIONS_DIRECTORY
from video2text.annotations.reader import read_labels
from video2text.retrieval.adapter import ADAPTER_PATH, SearchAdapter, compute_log_mean_exp
from video2text.runtime.tensors import l2_normalize
from video2text.text.tokenizer import tokenize_caption

BANK_FRAME_STRIDE, BANK_CAPTIONS_PER_FRAME = 12, 2
REGRESSION_CAPTION_FILES = "msrvtt_frames.tsv", "imagenet.tsv", "actions.tsv", "people.txt", "scenes.txt"
RIDGE_PENALTY = 0.1
WHITENING_EXPONENT = 0.15  # 0.5 would be full whitening
STEP_COUNT, FRAMES_PER_BATCH, CAPTIONS_PER_FRAME = 400, 384, 4
LEARNING_RATE, MOMENTUM, WEIGHT_DECAY, INVERSE_TEMPERATURE = 0.2, 0.9, 0.025, 18


@dataclass(frozen=True)
class TrainingPairs:
    """Centred, whitened unit embeddings.

    Attributes:
        images: Shape (frame_count, 768).
        captions: Shape (caption_count, 768), grouped by frame.
        caption_counts: The number of captions of each frame.
    """

    images: np.ndarray
    captions: np.ndarray
    caption_counts: np.ndarray

    def sample_batch(self, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return distinct images, and `CAPTIONS_PER_FRAME` consecutive caption rows for each."""
        frame_indices = generator.choice(len(self.images), min(FRAMES_PER_BATCH, len(self.images)), replace=False)
        caption_frames = frame_indices.repeat(CAPTIONS_PER_FRAME)
        first_rows = np.cumsum(self.caption_counts) - self.caption_counts
        rows = first_rows[caption_frames] + generator.integers(self.caption_counts[caption_frames])
        return self.images[frame_indices], self.captions[rows]


def read_frame_captions(data: Path) -> dict[Path, list[str]]:
    excluded_names = read_labels(data / "msrvtt/videodatainfo.json").captions
    captions = read_labels(data / "msrvtt/other_captions.tsv").captions
    paths = sorted((data / "msrvtt/frames").glob("*.jpg"))
    return {path: captions[path.stem] for path in paths if path.stem not in excluded_names}


def read_regression_sentences() -> list[str]:
    lines = [line for name in REGRESSION_CAPTION_FILES for line in (CAPTIONS_DIRECTORY / name).read_text().splitlines()]
    return sorted({line.rpartition("\t")[2] for line in lines})


def estimate_embeddings(sentences: Sequence[str], known_sentences: Sequence[str], targets: np.ndarray) -> np.ndarray:
    """Estimate text embeddings by ridge regression from bags of words, as encoding 85,000 captions takes hours."""
    vectorizer = TfidfVectorizer(analyzer=tokenize_caption, binary=True, use_idf=False, dtype=np.float32)
    bags = vectorizer.fit_transform(known_sentences)
    gram_matrix = (bags.T @ bags).toarray() + RIDGE_PENALTY * np.eye(bags.shape[1], dtype=np.float32)
    return vectorizer.transform(sentences) @ np.linalg.solve(gram_matrix, bags.T @ targets)


def compute_whitening_matrix(covariance: np.ndarray) -> np.ndarray:
    """Return a symmetric matrix that attenuates the directions whose variance is above the mean."""
    variances, axes = np.linalg.eigh(covariance)
    return ((axes * (variances / variances.mean() + 1) ** -WHITENING_EXPONENT) @ axes.T).astype(np.float32)


def compute_loss_gradient(kernel: np.ndarray, images: np.ndarray, captions: np.ndarray) -> np.ndarray:
    """Return the gradient by `kernel` of the symmetric InfoNCE loss of a batch from `TrainingPairs.sample_batch`."""
    projections = images @ kernel
    norms = np.linalg.norm(projections, axis=1, keepdims=True)
    outputs = projections / norms
    exponentials = np.exp(INVERSE_TEMPERATURE * captions @ outputs.T)
    logit_gradients = exponentials / exponentials.sum(axis=1, keepdims=True)
    logit_gradients += CAPTIONS_PER_FRAME * exponentials / exponentials.sum(axis=0)
    rows = np.arange(len(captions))
    logit_gradients[rows, rows // CAPTIONS_PER_FRAME] -= 2
    output_gradients = logit_gradients.T @ captions * (INVERSE_TEMPERATURE / len(captions))
    return images.T @ ((output_gradients - outputs * (output_gradients * outputs).sum(axis=1, keepdims=True)) / norms)


def train_kernel(pairs: TrainingPairs) -> np.ndarray:
    """Run SGD with momentum and a linear schedule. The kernel starts at the identity, and decays toward it."""
    generator, identity = np.random.default_rng(0), np.eye(pairs.images.shape[1], dtype=np.float32)
    kernel, velocity = identity.copy(), np.zeros_like(identity)
    for step in range(STEP_COUNT):
        gradient = compute_loss_gradient(kernel, *pairs.sample_batch(generator))
        velocity = MOMENTUM * velocity + gradient + WEIGHT_DECAY * (kernel - identity)
        kernel -= LEARNING_RATE * (1 - step / STEP_COUNT) * velocity
    return kernel


def train_adapter(images: np.ndarray, captions: Sequence[list[str]], embedder: SentenceEmbedder) -> SearchAdapter:
    """Train on (frame_count, 768) unit `images`, and the captions of each."""
    bank_sentences = [
        text for texts in captions[::BANK_FRAME_STRIDE] for text in list(dict.fromkeys(texts))[:BANK_CAPTIONS_PER_FRAME]
    ]
    known_sentences = bank_sentences + read_regression_sentences()
    known_embeddings = embedder.embed_sentences(known_sentences)
    query_bank = known_embeddings[: len(bank_sentences)]
    query_mean, image_mean = query_bank.mean(axis=0), images.mean(axis=0)
    image_whitening = compute_whitening_matrix(np.cov(images.T))
    text_whitening = compute_whitening_matrix(np.cov(query_bank.T) + np.cov(known_embeddings.T))

    sentences = [text for texts in captions for text in texts]
    estimates = estimate_embeddings(sentences, known_sentences, (known_embeddings - query_mean) @ text_whitening)
    whitened_images = l2_normalize((images - image_mean) @ image_whitening)
    pairs = TrainingPairs(whitened_images, l2_normalize(estimates), np.array(list(map(len, captions))))
    kernel = image_whitening @ train_kernel(pairs) @ text_whitening

    def compute_score_deviation(embeddings: np.ndarray) -> np.ndarray:
        return ((query_bank - query_mean) @ (embeddings - embeddings.mean(axis=0)).T).std()

    scale = compute_score_deviation(images) / compute_score_deviation(l2_normalize((images - image_mean) @ kernel))
    adapter = SearchAdapter(image_mean, kernel, scale, query_bank, np.zeros(len(query_bank), np.float32))
    query_offsets = compute_log_mean_exp(query_bank @ adapter.adapt_embeddings(images).T)  # one Sinkhorn iteration
    return replace(adapter, query_offsets=query_offsets - query_offsets.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    captions, store = read_frame_captions(args.data), FeatureStore(args.work / "features")
    store.extract_missing(list(captions))
    images = l2_normalize(np.concatenate(list(map(store.read_features, captions))))
    adapter = train_adapter(images, list(captions.values()), SentenceEmbedder(args.work / "sentences"))
    np.savez_compressed(ADAPTER_PATH, **{name: array.astype(np.float16) for name, array in asdict(adapter).items()})


if __name__ == "__main__":
    main()
