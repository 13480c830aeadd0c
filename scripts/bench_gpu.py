"""Run every backbone, every preset and the built-in model on a GPU, and compare the results with float32 on the CPU.

Without a GPU, it checks the CPU engine instead. bench_extract.py and bench_train.py measure the speed against
plain Keras, on a GPU where there is one.
"""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import video2text
from bench_presets import read_cached_features, read_epoch_seconds
from measuring import create_parser, describe_machine, measure_seconds, print_table, run_command
from scoring_sets import DATASETS, read_references
from video2text.backbones import BACKBONES, Backbone
from video2text.backbones.runner import get_runner
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.features.extraction import Features
from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions
from video2text.models.presets import PRESETS
from video2text.runtime.keras_backend import import_keras
from video2text.runtime.tensors import l2_normalize

EPOCH_COUNT = 5
CHECKED_CLIP_COUNT, CHECKED_FRAME_COUNT = 50, 16


def check_backbone(backbone: Backbone, files: Sequence[Path]) -> list[str]:
    keras = import_keras()
    from video2text.backbones.keras_graph import build_keras_model

    positions = get_uniform_positions(backbone.frame_count if backbone.is_temporal else 1)
    samples = [open_media(file).sample(positions, backbone.image_size) for file in files[:CHECKED_FRAME_COUNT]]
    inputs = np.stack([sample.frames[sample.indices if backbone.is_temporal else 0] for sample in samples])
    with keras.device("cpu:0"):
        expected_embeddings = build_keras_model(backbone.network).predict_on_batch(inputs)[0]
    cosines = (l2_normalize(get_runner(backbone.network)(inputs)[0]) * l2_normalize(expected_embeddings)).sum(axis=-1)
    return [backbone.name, f"{cosines.min():.5f}"]


def check_decoder(decoder: CaptionDecoder, clips: Sequence[Features]) -> list[str]:
    """Return how many captions equal those of a NumPy search over float32 steps, and the time for one clip."""
    keras = import_keras()
    from video2text.models.keras_models import CaptionNetwork
    from video2text.training.step_engine import KerasStepEngine

    with keras.device("cpu:0"):
        engine = KerasStepEngine(CaptionNetwork.from_model(decoder.model, "float32"))
        expected_hypotheses = CaptionDecoder(decoder.model, engine).generate(clips)
    match_count = sum(
        decoder.generate([clip])[0][0].text == expected.text
        for clip, (expected, *_) in zip(clips, expected_hypotheses, strict=True)
    )
    seconds = measure_seconds(partial(decoder.generate, clips[:1]), 9)
    return [f"{match_count} of {len(clips)}", f"{1000 * seconds:.1f} ms"]


def check_preset(preset: str, files: Sequence[Path], data: Path, work: Path) -> list[str]:
    """Run the three commands as cold processes, and then check the trained model's decoder."""
    layout, backbone, model = DATASETS["MSR-VTT"], PRESETS[preset].model.backbone, work / "model"
    shutil.rmtree(work, ignore_errors=True)
    flags = "--backbone", backbone, "--cache", work / "cache"
    start = ("--init", preset) if preset == "builtin" else ("--preset", preset)
    commands = [
        ("extract", data / layout.media_directory, *flags),
        ("train", *flags, *start, "--captions", data / layout.caption_file, "--epochs", EPOCH_COUNT, "--out", model),
        ("predict", files[0], "--model", model),
    ]
    times = [f"{run_command(*command).seconds:.0f} s" for command in commands]
    decoder = video2text.load(model).decoder
    clips = list(read_cached_features(files, work / "cache", backbone, decoder.input_names))
    return [f"`{preset}`", *times, f"{min(read_epoch_seconds(model)):.2f} s", *check_decoder(decoder, clips)]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*BACKBONES, *PRESETS], default=[*BACKBONES, *PRESETS])
    args = parser.parse_args()
    print(describe_machine())
    files = [file for file in read_references(args.data, "MSR-VTT") if file.exists()][:CHECKED_CLIP_COUNT]
    print_table(
        ("backbone", "minimum cosine similarity to float32"),
        (check_backbone(BACKBONES[name], files) for name in args.only if name in BACKBONES),
    )
    print_table(
        ("preset", "`extract`", "`train`", "`predict`", "fastest epoch", "captions as in float32", "beam search"),
        (check_preset(name, files, args.data, args.work / "gpu" / name) for name in args.only if name in PRESETS),
    )


if __name__ == "__main__":
    main()
