"""Train a captioner on cached features and their captions."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from video2text.cli import command, label_options, options
from video2text.cli.training_report import print_training_report
from video2text.models.configs import Recipe
from video2text.models.presets import DEFAULT_PRESET, PRESETS
from video2text.runtime.extras import require_extra


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.create_parser("train", __doc__)
    parser.add_argument(
        "--captions", type=Path, metavar="FILE", help="default: the one in or beside the extracted directory"
    )
    parser.add_argument("--cache", type=Path, help="default: feature_cache")
    parser.add_argument("--preset", choices=PRESETS, help=f"default: {DEFAULT_PRESET}")
    parser.add_argument(
        "--split", metavar="NAME|LIST", help="a split of the data set, msvd, all, or a file that lists clips"
    )
    parser.add_argument("--validation-split", metavar="NAME|LIST", help="default: a random part of the training split")
    parser.add_argument("--out", type=Path, default=Path("model"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing model")
    parser.add_argument("--resume", action="store_true", help="continue from the checkpoint in --out")
    parser.add_argument("--init", metavar="DIR|builtin", help="fine-tune this model")
    parser.add_argument("--embeddings", type=Path, metavar="FILE", help="start from GloVe or word2vec text vectors")
    parser.add_argument("--tensorboard", action="store_true", help="log the metrics to the directory OUT/tensorboard")
    options.add_device_argument(parser)
    label_options.add_label_arguments(parser)
    _add_setting_arguments(parser)
    return command.execute_command(parser, run, argv)


def _add_setting_arguments(parser: argparse.ArgumentParser) -> None:
    for name, config in vars(PRESETS[DEFAULT_PRESET]).items():
        group = parser.add_argument_group(
            f"{name} settings", f"Defaults follow the preset; {DEFAULT_PRESET}'s are shown."
        )
        for field in config.list_flag_fields():
            flag, rule = "--" + field.name.replace("_", "-"), field.metadata
            help_text = f"{rule['help']} ({getattr(config, field.name)})"
            if field.type is bool:
                group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help_text)
            elif "range" in rule:
                group.add_argument(
                    flag, type=options.create_range_parser(field.type, *rule["range"]), metavar="N", help=help_text
                )
            else:
                group.add_argument(flag, choices=rule["choices"] or None, help=help_text)


def run(args: argparse.Namespace) -> None:
    from video2text.runtime.keras_backend import import_keras
    from video2text.training.request import TrainingRequest
    from video2text.training.run import TrainingRun

    if args.tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    request = TrainingRequest(
        cache=args.cache,
        captions=args.captions,
        label_options=label_options.get_label_options(args),
        split=args.split,
        validation_split=args.validation_split,
        preset=args.preset,
        init=args.init,
        embeddings=args.embeddings,
        settings={name: value for name in Recipe().to_settings() if (value := getattr(args, name, None)) is not None},
    )
    training_run = TrainingRun(request, args.out, overwrite=args.overwrite, resume=args.resume)
    keras = import_keras()
    from video2text.cli.training_progress import TrainingProgress

    callbacks = [TrainingProgress(training_run.checkpoint.history)]
    if args.tensorboard:
        callbacks.append(keras.callbacks.TensorBoard(args.out / "tensorboard", write_graph=False))
    print_training_report(training_run.train(callbacks), args.out)


if __name__ == "__main__":
    raise SystemExit(main())
