"""Measure the built-in model's captions: their scores, how often they name the action, and their stability.

Of each set's files in sorted order, the first, third and so on are the tuning half, and the others are held out.
The everyday clips have no references, so their captions are listed beside WORK/everyday.png to be judged by eye.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import av
import cv2
import numpy as np

import video2text
from bench_actions import parse_action
from measuring import create_parser, describe_machine, encode_video, print_table
from scoring_sets import DATASETS, read_references
from video2text.captioning.captioner import Captioner
from video2text.evaluation.bootstrap import compute_interval, resample_means
from video2text.evaluation.cider import compute_cider
from video2text.evaluation.scores import compute_scores, tokenize_corpus
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.runtime.tensors import pool_embeddings

PARTS = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}
_LOSSLESS = "-an", "-c:v", "libx264", "-qp", 0, "-preset", "ultrafast", "-fps_mode", "passthrough"


def caption_files(files: Sequence[Path]) -> list[video2text.Caption]:
    captions = list(video2text.load("builtin").caption_many(files))
    if errors := [caption for caption in captions if isinstance(caption, Exception)]:
        raise errors[0]
    return captions


def measure_scores(data: Path, dataset_names: Sequence[str], part: slice) -> Iterator[list[object]]:
    for dataset_name in dataset_names:
        references = dict(sorted(read_references(data, dataset_name).items())[part])
        hypotheses = [caption.text for caption in caption_files(list(references))]
        scores = compute_scores(hypotheses, list(references.values()))
        yield [
            f"{dataset_name} ({len(references)})",
            *(f"{scores[metric]:.1f}" for metric in ("bleu4", "rouge_l", "cider")),
            f"{fmean(len(text.split()) for text in hypotheses):.1f}",
        ]


def caption_with_and_without_merging(captioner: Captioner, file: Path) -> tuple[str, str, float]:
    """Return the caption without token merging, the one with it, and the cosine similarity of their embeddings."""
    sample, texts, embeddings = captioner.extractor.sample_frames(captioner.open(file)), [], []
    for approximate in False, True:
        features = captioner.extractor.extract_features(sample, approximate=approximate)
        texts.append(captioner.generate_caption(features).text)
        embeddings.append(pool_embeddings(features["features"]))
    return *texts, embeddings[0] @ embeddings[1]


def measure_token_merging(data: Path, dataset_names: Sequence[str], part: slice) -> Iterator[list[object]]:
    captioner = video2text.load("builtin", device="cpu")
    for dataset_name in dataset_names:
        files, references = zip(*sorted(read_references(data, dataset_name).items())[part], strict=True)
        *hypotheses, cosines = zip(*(caption_with_and_without_merging(captioner, file) for file in files), strict=True)
        exact, merged = (np.array(compute_cider(*tokenize_corpus(texts, references))) for texts in hypotheses)
        [low], [high] = compute_interval(resample_means((merged - exact)[:, None]))
        yield [
            f"{dataset_name} ({len(files)})",
            f"{exact.mean():.1f}",
            f"{merged.mean():.1f}",
            f"{np.mean(merged - exact):+.1f} ({low:+.1f} to {high:+.1f})",
            f"{fmean(map(str.__eq__, *hypotheses, strict=True)):.0%}",
            f"{fmean(cosines):.3f} / {min(cosines):.3f}",
        ]


def report_actions(data: Path, part: slice) -> None:
    patterns = json.loads((data / "hmdb51/patterns.json").read_text())
    files = sorted((data / "hmdb51/video").iterdir())[part]
    pairs = zip(files, caption_files(files), strict=True)
    is_named = [bool(re.search(patterns[parse_action(file)], caption.text)) for file, caption in pairs]
    print(f"\nThe caption names the action of {sum(is_named)} of {len(files)} HMDB51 clips ({fmean(is_named):.0%})")


def report_everyday_clips(files: Sequence[Path], work: Path) -> None:
    captions = caption_files(files)
    rows = ([file.name, caption, f"{caption.confidence:.2f}"] for file, caption in zip(files, captions, strict=True))
    print_table(("file", "caption", "confidence"), rows)
    print(f"\n{fmean(len(caption.text.split()) for caption in captions):.1f} words on average")
    samples = (open_media(file).sample(get_uniform_positions(6), 160) for file in files)
    cv2.imwrite(work / "everyday.png", np.vstack([np.hstack(item.frames[item.indices]) for item in samples])[..., ::-1])


def add_rotation_tag(path: Path, output_path: Path) -> Path:
    """Remux `path` with a tag that displays it rotated 90° counterclockwise."""
    with av.open(path) as source, av.open(output_path, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return output_path


def report_stability(files: Sequence[Path], work: Path) -> None:
    """Compare each caption with that of a lossless copy, and of a rotated copy whose tag turns it upright."""
    lossless_copies, tagged_copies = [], []
    for file in files:
        lossless_copies.append(encode_video(work / f"lossless-{file.stem}.mp4", "-i", file, *_LOSSLESS, "-g", 12))
        rotated = encode_video(work / f"rotated-{file.stem}.mp4", "-i", file, "-vf", "transpose=1", *_LOSSLESS)
        tagged_copies.append(add_rotation_tag(rotated, work / f"tagged-{file.stem}.mp4"))
    expected = [caption.text for caption in caption_files(files)]
    rows = (
        [name, f"{sum(map(str.__eq__, expected, map(str, caption_files(copies)), strict=True))} of {len(files)}"]
        for name, copies in (("lossless copy", lossless_copies), ("rotation tag", tagged_copies))
    )
    print_table(("change", "same caption"), rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--part", choices=PARTS, default="held-out")
    measures = *DATASETS, "actions", "everyday", "stability"
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--merging", action="store_true", help="score the data sets with and without token merging")
    args = parser.parse_args()
    part = PARTS[args.part]
    everyday_files = sorted((args.data / "everyday").iterdir())[part]
    print(describe_machine())
    dataset_names = [name for name in args.only if name in DATASETS]
    if args.merging:
        header = "data set", "CIDEr", "with merging", "difference (95% interval)", "same caption", "cosine, mean / min"
        print_table(header, measure_token_merging(args.data, dataset_names, part))
    elif dataset_names:
        print_table(("data set", "BLEU-4", "ROUGE-L", "CIDEr", "words"), measure_scores(args.data, dataset_names, part))
    if "actions" in args.only:
        report_actions(args.data, part)
    if "everyday" in args.only:
        report_everyday_clips(everyday_files, args.work)
    if "stability" in args.only:
        report_stability(everyday_files, args.work)


if __name__ == "__main__":
    main()
