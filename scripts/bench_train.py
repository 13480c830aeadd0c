"""Measure training throughput against the classic step, the time of beam search, and how `train` scales.

The captions are MSVD's. Its clips are not needed, as a step on random features takes as long as one on real features.
The scaling table compares MSVD's size with ten times as many clips, whose cache takes about 19 GB in WORK.
"""

import json
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np

import video2text
from bench_presets import read_epoch_seconds
from measuring import create_parser, describe_machine, measure_interleaved, measure_seconds, print_table, run_command
from video2text.backbones import BACKBONES
from video2text.features.cache import EntryOrigin, FeatureCache, write_entry
from video2text.models.presets import DEFAULT_PRESET, PRESETS
from video2text.runtime.devices import list_gpus
from video2text.runtime.keras_backend import import_keras
from video2text.training.request import TrainingRequest
from video2text.training.run import TrainingRun

BATCH_SIZE, FRAME_COUNT, FEATURE_WIDTH, UNITS, VOCABULARY_SIZE, TOKEN_COUNT = 320, 80, 4096, 512, 1500, 10
MSVD_CLIP_COUNT, QUICK_CLIP_COUNT, SCALE_FACTOR = 1450, 60, 10


def create_random_dataset(msvd_labels: Path, clip_count: int, work: Path) -> tuple[Path, Path]:
    """Return a caption file and a cache of `clip_count` clips. Beyond MSVD's clips, their captions repeat."""
    directory, random = work / f"random-{clip_count}", np.random.default_rng(0)
    cache, msvd_clips = FeatureCache(directory, "vgg16"), json.loads(msvd_labels.read_text())
    clips = [clip | {"id": f"clip-{index}.avi"} for index, clip in enumerate(islice(cycle(msvd_clips), clip_count))]
    for clip in clips:
        source = work / clip["id"]
        if not (entry_path := cache.get_entry_path(source)).exists():
            features = random.standard_normal((FRAME_COUNT, FEATURE_WIDTH), np.float32).clip(0)
            origin = EntryOrigin(str(source), "", BACKBONES["vgg16"].fingerprint, str(work))
            write_entry(entry_path, origin, [{"features": features}])
    labels = directory.with_suffix(".json")
    labels.write_text(json.dumps(clips))
    return labels, directory


def measure_classic_throughput() -> float:
    """Return the captions per second of the published step: one-hot tokens, and a copy of the clip per caption."""
    keras = import_keras()
    clips, tokens = keras.Input((FRAME_COUNT, FEATURE_WIDTH)), keras.Input((TOKEN_COUNT, VOCABULARY_SIZE))
    _, *state = keras.layers.LSTM(UNITS, return_state=True)(clips)
    hidden = keras.layers.LSTM(UNITS, return_sequences=True)(tokens, initial_state=state)
    model = keras.Model([clips, tokens], keras.layers.Dense(VOCABULARY_SIZE, "softmax")(hidden))
    model.compile(keras.optimizers.Adam(3e-4), "categorical_crossentropy")
    random = np.random.default_rng(0)
    features = random.standard_normal((BATCH_SIZE, FRAME_COUNT, FEATURE_WIDTH), np.float32).clip(0)
    token_ids = random.integers(VOCABULARY_SIZE, size=(BATCH_SIZE, TOKEN_COUNT))
    captions = np.eye(VOCABULARY_SIZE, dtype=np.float32)[token_ids]
    run_step = partial(model.train_on_batch, [features, captions], captions)
    run_step()
    return BATCH_SIZE / measure_seconds(run_step, 3)


def measure_throughput(labels: Path, cache: Path, out: Path, drawn_frames: int) -> float:
    """Return the captions per second of `train`, from the median interval between the batches of the last epoch.

    The interval includes reading the features, and the median excludes compiling the step. On a GPU the second epoch
    is timed, as the first fills the in-memory feature cache.
    """
    settings = {"epochs": 2 if list_gpus() else 1, "drawn_frames": drawn_frames}
    request = TrainingRequest(cache, labels, settings=settings)
    run, timestamps = TrainingRun(request, out, overwrite=True), []
    timer = import_keras().callbacks.LambdaCallback(
        on_epoch_begin=lambda *_, **__: timestamps.clear(),
        # With `on_train_batch_end`, Keras would wait for each step before it reads the next batch.
        on_train_batch_begin=lambda *_, **__: timestamps.append(time.perf_counter()),
    )
    run.train([timer])
    caption_count = sum(len(example.captions) for example in run.dataset.training.values())
    return caption_count / len(timestamps) / median(np.diff(timestamps))


def report_throughput(labels: Path, cache: Path, out: Path) -> None:
    settings = PRESETS[DEFAULT_PRESET].training.drawn_frames, 0
    *throughputs, classic_throughput = measure_interleaved(
        *(partial(measure_throughput, labels, cache, out, drawn_frames) for drawn_frames in settings),
        measure_classic_throughput,
    )
    rows = (
        (drawn_frames, f"{throughput:.0f}", f"{classic_throughput:.0f}", f"{throughput / classic_throughput:.1f}×")
        for drawn_frames, throughput in zip(settings, throughputs, strict=True)
    )
    print_table(("`--drawn-frames`", "captions per second", f"the classic step, {FRAME_COUNT} frames", "ratio"), rows)


def report_search_time(model: Path, cache: Path) -> None:
    decoder, clip = video2text.load(model).decoder, FeatureCache(cache, "vgg16").list_entries()[0].read(["features"])
    rows = (
        (beam_size, f"{1000 * measure_seconds(partial(decoder.generate, [clip], beam_size), 9):.0f} ms")
        for beam_size in (1, 5, 64)
    )
    print_table(("beam size", "per clip, from its features"), rows)


def report_scaling(msvd_labels: Path, clip_count: int, work: Path) -> None:
    """Run `train` for one epoch in a new process, on `clip_count` clips and on `SCALE_FACTOR` times as many."""
    rows, out = [], work / "random-model"
    for count in clip_count, SCALE_FACTOR * clip_count:
        labels, cache = create_random_dataset(msvd_labels, count, work)
        result = run_command(
            "train", "--cache", cache, "--captions", labels, "--out", out, "--overwrite", "--epochs", 1
        )
        [epoch_seconds] = read_epoch_seconds(out)
        rows.append((count, f"{result.seconds:.0f} s", f"{epoch_seconds:.0f} s", f"{result.peak_megabytes:.0f} MB"))
    print_table(("clips", "`train --epochs 1`", "its epoch, with compilation", "peak memory"), rows)


def main() -> None:
    parser = create_parser(__doc__)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--no-scaling", action="store_true", help="measure only throughput and beam search")
    modes.add_argument(
        "--quick",
        action="store_true",
        help=f"measure only the scaling, from {QUICK_CLIP_COUNT} clips in place of MSVD's",
    )
    args = parser.parse_args()
    msvd_labels, out = args.data / "msvd/training_label.json", args.work / "random-model"
    print(describe_machine())
    if not args.quick:
        labels, cache = create_random_dataset(msvd_labels, MSVD_CLIP_COUNT, args.work)
        report_throughput(labels, cache, out)
        report_search_time(out, cache)
    if not args.no_scaling:
        report_scaling(msvd_labels, QUICK_CLIP_COUNT if args.quick else MSVD_CLIP_COUNT, args.work)


if __name__ == "__main__":
    main()
