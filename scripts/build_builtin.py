"""Rebuild the built-in model and its action table from the public data sets.

    python scripts/build_builtin.py DATA WORK [--out video2text/builtin]

docs/benchmarks.md gives the layout of DATA. WORK caches the features, the sentence embeddings and the checkpoint, so an
interrupted build resumes; only the policy-gradient stage restarts. Of the scoring sets, only the clip names are read,
to exclude those clips.
"""

import argparse
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path

import numpy as np

from builtin.action_table import write_action_table
from builtin.caption_ranking import rank_captions
from builtin.corpus import Corpus, build_corpus
from builtin.critic import Critic
from builtin.examples import NoisyClip, create_clips, create_training_examples, create_validation_examples
from builtin.feature_store import FeatureStore
from builtin.frozen_weights import compute_frozen_weights, compute_memory_scales
from builtin.sentence_embedder import SentenceEmbedder
from builtin.sources import STYLES, Source, read_sources
from builtin.styles import STYLED_ARCHITECTURE, fold_style_weights, register_styled_architecture
from builtin.synthetic import create_synthetic_sources
from builtin.verdicts import Verdict, read_verdict_references, read_verdicts
from builtin.verifier_fitting import add_verifier, read_judged_tokens
from video2text.backbones import BACKBONES
from video2text.captioning import actions
from video2text.models.conversion import export_graphs
from video2text.models.presets import PRESETS
from video2text.models.serialization import BUILTIN_DIRECTORY, save_model
from video2text.models.trained_model import TrainedModel, Weights
from video2text.runtime.keras_backend import import_keras
from video2text.training.batching import Example
from video2text.training.checkpoint import Checkpoint

_POLICY_STEP_COUNT = 2000
_VERIFIER_WEIGHT, _VERIFIER_WORD_BONUS = 35.0, 0.4


@dataclass(frozen=True)
class BuildConfig:
    epochs: int = 2
    vocabulary_size: int = 6000
    learning_rate: float = 3e-3
    dropout: float = 0.15
    memory_width: int = 288


def split_sources(sources: list[Source], verdicts: list[Verdict]) -> tuple[list[Source], list[Source]]:
    """Hold out the labelled images that have verdicts, and drop the other captions of those images."""
    held_out_files = {verdict.file for verdict in verdicts}
    validation = [source for source in sources if source.file in held_out_files and source.kind.style == "plain"]
    return [source for source in sources if source.file not in held_out_files], validation


def create_initial_model(corpus: Corpus, config: BuildConfig) -> tuple[TrainedModel, list[NoisyClip]]:
    """Return the untrained model with its frozen weights, and each source's clip."""
    fractions = np.array([source.kind.memory_fraction for source in corpus.sources])
    memory_rows = np.flatnonzero(np.random.default_rng(0).random(len(fractions)) < fractions).tolist()
    weights = compute_frozen_weights(corpus, memory_rows, config.memory_width)
    options = {
        "memory_size": len(memory_rows),
        "memory_width": config.memory_width,
        "memory_scales": compute_memory_scales(corpus, weights),
        "has_person_probe": False,
    }
    # Every training clip has one embedding. The number of frames does not affect the weights' shapes.
    settings = {"architecture": STYLED_ARCHITECTURE, "frames": 1, "dropout": config.dropout, "options": options}
    recipe = PRESETS["builtin"].override(settings)
    model = TrainedModel(
        recipe.model,
        recipe.decoding,
        corpus.vocabulary,
        BACKBONES["siglip"].fingerprint,
        {"features": [1, corpus.predictions.shape[1]], "style": [1, len(STYLES)]},
        weights,
        needs_exact_frames=False,
    )
    return model, create_clips(corpus, memory_rows)


def fit_decoder(
    model: TrainedModel, training: list[Example], validation: list[Example], config: BuildConfig, work: Path
) -> Weights:
    """Train, or resume from the checkpoint of the same config and data size, and return all the weights."""
    register_styled_architecture()
    from video2text.training.trainer import fit_model

    settings = {
        "epochs": config.epochs,
        "learning_rate": config.learning_rate,
        "captions_per_clip": 1,
        "batch_size": 192,
        "weight_decay": 0.05,
        "select": "last",
    }
    training_config = PRESETS["builtin"].training.override(settings)
    directory = work / "-".join(map(str, (*astuple(config), len(training))))
    checkpoint = Checkpoint.find(directory) or Checkpoint(directory, {"settings": asdict(training_config)})
    progress = import_keras().callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: step % 100 or print(f"step {step}: {logs}", flush=True),
        on_epoch_end=lambda *_: print(checkpoint.history[-1], flush=True),
    )
    return fit_model(model, training_config, training, validation, checkpoint, [progress]).model.weights


def create_final_model(styled_model: TrainedModel) -> TrainedModel:
    """Fix the style, round the weights to their stored precision, and export the graphs."""
    options = styled_model.config.options | {actions.FINGERPRINT_OPTION: actions.BACKBONE.fingerprint}
    config = PRESETS["builtin"].model.override({"options": options})
    model = replace(
        styled_model,
        config=config,
        decoding_config=PRESETS["builtin"].decoding,
        input_shapes={"features": [config.frames, styled_model.input_shapes["features"][1]]},
        weights=round_weights(fold_style_weights(styled_model.weights)),
    )
    return replace(model, graph_archive=export_graphs(model))


def round_weights(weights: Weights) -> Weights:
    """Return, in float32, the values that `compress_weights` stores."""
    return {name: array.astype(np.float32) for name, array in compress_weights(weights).items()}


def compress_weights(weights: Weights) -> Weights:
    """Store the memory, whose values are integers, as int8, and every other large matrix as float16."""
    dtypes = {name: np.float16 if array.ndim == 2 else np.float32 for name, array in weights.items()}
    dtypes |= {"caption_memory/memory": np.int8, "query_projection/kernel": np.float32}
    return {name: array.astype(dtypes[name]) for name, array in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--out", type=Path, default=BUILTIN_DIRECTORY)
    parser.add_argument("--epochs", type=int, default=BuildConfig.epochs)
    parser.add_argument("--policy-steps", type=int, default=_POLICY_STEP_COUNT, metavar="COUNT")
    args = parser.parse_args()
    config = BuildConfig(args.epochs)
    store, embedder = FeatureStore(args.work / "features"), SentenceEmbedder(args.work / "sentences")

    sources = read_sources(args.data) + create_synthetic_sources(args.work / "synthetic")
    rank_captions(sources)
    sources = [source for source in sources if source.captions]
    verdicts = read_verdicts(args.data)
    store.extract_missing(sorted({item.file for item in (*sources, *verdicts) if item.file}))
    training_sources, validation_sources = split_sources(sources, verdicts)
    corpus = build_corpus(training_sources, config.vocabulary_size, store, embedder)
    write_action_table(args.data, corpus, embedder)

    model, clips = create_initial_model(corpus, config)
    validation_examples = create_validation_examples(validation_sources, store, corpus.vocabulary)
    weights = fit_decoder(model, create_training_examples(corpus, clips), validation_examples, config, args.work)
    model = create_final_model(replace(model, weights=weights))

    from builtin.policy_gradient import optimize_policy  # after `import_keras`

    references = read_verdict_references(args.data, verdicts, sources)
    critic = Critic(model.vocabulary, read_judged_tokens(model, verdicts, store), references)
    model = replace(model, weights=round_weights(optimize_policy(model, corpus, clips, critic, args.policy_steps)))
    model = add_verifier(model, read_judged_tokens(model, verdicts, store), _VERIFIER_WEIGHT, _VERIFIER_WORD_BONUS)
    save_model(replace(model, weights=compress_weights(model.weights)), args.out)


if __name__ == "__main__":
    main()
