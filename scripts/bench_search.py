"""Measure `search`: recall@1 against plain SigLIP, the detection of absent things, and latency over 100,000 shots.

Recall is measured on the first 200 clips of MSR-VTT's `train` list. No shipped weights were trained on those clips, and
search was tuned on `validate`. The built-in model's verifier was fitted on the rest of the list, and tuned on these.
"""

import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

import measuring
from scoring_sets import read_references
from video2text import Library
from video2text.backbones.text_encoder import embed_with_siglip
from video2text.features.extraction import extract_features
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.retrieval.database import FileRecord, NewShot
from video2text.retrieval.embeddings import SIGLIP
from video2text.retrieval.transcripts import write_transcript
from video2text.runtime.tensors import l2_normalize, pool_embeddings
from video2text.transcription.timed_text import TimedText
from video2text.transcription.transcriber import Transcript

ABSENT_QUERIES = Path(__file__).with_name("absent_queries.txt").read_text().splitlines()
LATENCY_QUERIES = "a dog catches a ball", "a dog", "thank you", "Okafor"
FILE_COUNT, SHOTS_PER_FILE = 100, 1000


def embed_four_frames(path: Path) -> np.ndarray:
    sample = open_media(path).sample(get_uniform_positions(4), SIGLIP.image_size)
    return pool_embeddings(extract_features(SIGLIP, sample)["features"])


def format_interval(values: np.ndarray, clip_indices: np.ndarray) -> str:
    """Return the mean in percent, with a 95% bootstrap interval over clips."""
    sums, counts = np.bincount(clip_indices, values), np.bincount(clip_indices)
    samples = np.random.default_rng(0).integers(len(sums), size=(10_000, len(sums)))
    low, high = np.percentile(100 * sums[samples].sum(axis=1) / counts[samples].sum(axis=1), [2.5, 97.5])
    return f"{100 * values.mean():.1f} ({low:.1f} to {high:.1f})"


def report_recall(library: Library, captions: Sequence[list[str]], clip_embeddings: np.ndarray) -> None:
    """Print the tables for a library in which the file of `captions[i]` and `clip_embeddings[i]` is named `clip{i}`."""
    queries = [query for texts in captions for query in texts]
    clip_indices = np.repeat(np.arange(len(captions)), list(map(len, captions)))
    hits = [library.search(query, 1)[0] for query in queries]
    is_correct = np.array([int(hit.shot.path.stem.removeprefix("clip")) for hit in hits]) == clip_indices
    is_baseline_correct = (embed_with_siglip(queries) @ clip_embeddings.T).argmax(axis=1) == clip_indices
    rows = {
        "`search`": is_correct,
        "SigLIP, mean of four frames": is_baseline_correct,
        "difference": is_correct.astype(int) - is_baseline_correct,
    }
    measuring.print_table(
        (f"{len(captions)} clips, {len(queries)} queries", "recall@1"),
        [(name, format_interval(values, clip_indices)) for name, values in rows.items()],
    )
    weak_flags = {
        "absent things": [library.search(query, 1)[0].is_weak for query in ABSENT_QUERIES],
        "captions whose first hit is correct": np.array([hit.is_weak for hit in hits])[is_correct],
    }
    measuring.print_table(
        ("queries", "first hit is weak"), [(name, f"{np.mean(flags):.0%}") for name, flags in weak_flags.items()]
    )


def measure_recall(data: Path, work: Path, clip_count: int, query_count: int) -> None:
    """Index `clip_count` clips, and search for each by its first `query_count` captions."""
    clips = islice(read_references(data, "MSR-VTT", "train").items(), clip_count)
    references = {path: texts[:query_count] for path, texts in clips}
    (directory := work / f"search-clips-{clip_count}").mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(references):
        shutil.copy(path, directory / f"clip{index:03}{path.suffix}")
    with Library(work / f"search-index-{clip_count}", create=True) as library:
        if errors := library.add(directory, "builtin"):
            raise errors[0]
        report_recall(library, list(references.values()), np.stack(list(map(embed_four_frames, references))))


def fill_library(library: Library) -> None:
    """Store random embeddings, with one caption and one spoken sentence that all shots share, as the worst case."""
    for number in range(library.index.count_rows()["files"], FILE_COUNT):
        vectors = l2_normalize(np.random.default_rng(number).standard_normal((SHOTS_PER_FILE, 768), np.float32))
        shots = [NewShot(n, n + 1, "a dog runs", 0.5, row, row, b"", ("dog",)) for n, row in enumerate(vectors)]
        library.index.store_file(FileRecord(Path(f"/{number}.mp4"), str(number), "", ""), "model", shots)
        speech = [TimedText(n, n + 1, "Thank you, the dog has the ball.") for n in range(SHOTS_PER_FILE)]
        speech[-1] = TimedText(SHOTS_PER_FILE - 1, SHOTS_PER_FILE, "Maria Okafor")
        with library.index.connection.begin_transaction() as sqlite:
            write_transcript(sqlite, str(number), Transcript(tuple(speech)), {"speech": "synthetic"})


def measure_latency(directory: Path) -> None:
    with Library(directory, create=True) as library:
        fill_library(library)
        library.search("a first query")
        seconds = {
            f"warm: {query}": measuring.measure_seconds(lambda query=query: library.search(query), 9)
            for query in LATENCY_QUERIES
        }
    seconds["cold"] = measuring.run_command("search", LATENCY_QUERIES[0], "--index", directory).seconds
    measuring.print_table(
        (f"{FILE_COUNT * SHOTS_PER_FILE:,} shots", "time"),
        [(name, f"{1000 * value:.0f} ms") for name, value in seconds.items()],
    )


def main() -> None:
    parser = measuring.create_parser(__doc__)
    parser.add_argument("--clips", type=int, default=200, metavar="COUNT", help="default: %(default)s")
    parser.add_argument("--queries", type=int, default=5, metavar="COUNT", help="for each clip (default: %(default)s)")
    args = parser.parse_args()
    print(measuring.describe_machine())
    measure_recall(args.data, args.work, args.clips, args.queries)
    measure_latency(args.work / "index-100000")


if __name__ == "__main__":
    main()
