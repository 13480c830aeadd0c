"""Fine-tune the `recall` decoder on the rewards of its own samples (Rennie et al., 2017), with a KL penalty.

`training.self_critical` does this for any architecture, with CIDEr as the reward. This needs less arithmetic: it
differentiates the pass that samples, freezes the token matrices, and scores only a shortlist of tokens for each clip.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from builtin.corpus import Corpus
from builtin.critic import Critic
from builtin.examples import NoisyClip
from builtin.rewards import RewardedClip, RewardModel, sample_batches
from video2text.decoding.logit_filters import SUPPRESSED_LOGPROB
from video2text.decoding.verification import compute_word_features
from video2text.features.stacking import Batch, stack_features
from video2text.models.keras_models import CaptionNetwork
from video2text.models.presets import PRESETS
from video2text.models.recurrence import project_inputs, run_lstm_step
from video2text.models.trained_model import TrainedModel, Weights
from video2text.models.variables import read_variables
from video2text.runtime.tensors import Tensor
from video2text.text.lexicon import FUNCTION_WORDS
from video2text.text.vocabulary import BOS, EOS, PAD, UNKNOWN
from video2text.training.optimizers import create_optimizer

_BATCH_SIZE, _SAMPLE_COUNT, _MAX_STEP_COUNT = 48, 6, 13
_LEARNING_RATE, _TEMPERATURE, _KL_WEIGHT = 5e-4, 0.85, 0.025
_SHORTLIST_SIZE, _SHORTLIST_EVIDENCE_WEIGHT = 256, 2.0  # the shortlist has every word of about 98% of the captions
_LOG_INTERVAL = 50
_FROZEN_WEIGHTS = (
    "embedding/embeddings",
    "decoder_lstm/cell/kernel",
    "decoder_lstm/cell/bias",
    "output_projection/kernel",
)


def optimize_policy(
    model: TrainedModel, corpus: Corpus, clips: Sequence[NoisyClip], critic: Critic, step_count: int
) -> Weights:
    """Return the weights of `model` after `step_count` updates. `clips` has each source's clip."""
    keras.utils.set_random_seed(0)
    batches = sample_batches(corpus.sources, clips, step_count, _BATCH_SIZE)
    reward_model = RewardModel(model.vocabulary, chain.from_iterable(batches), critic)
    trainer = _PolicyTrainer(model, reward_model, _compute_token_priors(corpus), step_count)
    for steps in batched(range(step_count), _LOG_INTERVAL, strict=False):
        terms = np.mean([trainer.train_batch(batches[step], step + 1) for step in steps], axis=0)
        print(f"step {steps[-1] + 1}: CIDEr, truth, length and KL terms {terms.round(3)}", flush=True)
    return trainer.read_weights()


def _compute_token_priors(corpus: Corpus) -> np.ndarray:
    """Return the log of each token's count in the plain captions and those of real images."""
    sources = [source for source in corpus.sources if source.file or source.kind.style == "plain"]
    captions = [corpus.vocabulary.encode(caption) for source in sources for caption in source.captions]
    priors = np.log1p(np.bincount(np.concatenate(captions), minlength=len(corpus.vocabulary)), dtype=np.float32)
    priors[[PAD, BOS, UNKNOWN]] = SUPPRESSED_LOGPROB
    return priors


class _ShortlistDecoder:
    """Steps `_SAMPLE_COUNT` captions of each clip. Its tensors have the shape (batch_size, _SAMPLE_COUNT, ...)."""

    def __init__(self, architecture: Any, inputs: Batch) -> None:
        self._architecture = architecture
        state, context = architecture.encode(inputs)
        self._state = tuple(ops.repeat(tensor[:, None], _SAMPLE_COUNT, axis=1) for tensor in state.values())
        self.context = {name: tensor[:, None] for name, tensor in context.items()}

    def compute_logprobs(self, gates: Tensor, shortlist: Tensor, kernel: Tensor, evidence: Tensor) -> Tensor:
        """Run one step of `Recall`, given the last tokens' `gates`, and the shortlist's `kernel` and `evidence`."""
        layers, context = self._architecture, self.context
        self._state = run_lstm_step(
            gates + context["gate_bias"], self._state, layers.decoder_lstm.cell.recurrent_kernel
        )
        hidden = ops.reshape(self._state[0], (-1, layers.config.units))
        outputs, gate = (
            ops.reshape(layer(hidden), (*gates.shape[:2], -1)) for layer in (layers.bottleneck, layers.evidence_gate)
        )
        logits = tf.matmul(outputs + context["output_bias"], kernel) + gate * 2.0 * evidence
        return tf.nn.log_softmax(logits + tf.gather(layers.output_projection.bias.value, shortlist)[:, None])


class _PolicyTrainer:
    """Holds the network that is trained, and a frozen copy of `model` as the reference of the KL penalty."""

    def __init__(
        self, model: TrainedModel, reward_model: RewardModel, token_priors: np.ndarray, step_count: int
    ) -> None:
        self._reward_model, self._token_priors = reward_model, token_priors
        model = replace(model, config=model.config.override({"dropout": 0.0}))
        self._network, self._reference = CaptionNetwork.from_model(model), CaptionNetwork.from_model(model)
        self._variables = [
            variable
            for name, variable in self._network.variables.items()
            if variable.trainable and name not in _FROZEN_WEIGHTS
        ]
        layers: Any = self._reference.architecture
        self._token_gates = project_inputs(layers.decoder_lstm.cell, layers.embedding.embeddings.value)
        self._token_kernels = ops.transpose(layers.output_projection.kernel)
        self._is_repeatable = tf.constant([word in FUNCTION_WORDS for word in model.vocabulary.tokens])
        settings = {"learning_rate": _LEARNING_RATE, "weight_decay": 0.0}
        self._optimizer = create_optimizer(PRESETS["builtin"].training.override(settings), step_count, "float32")
        self._optimizer.build(self._variables)
        self._run_step = tf.function(self._update_weights, autograph=False)
        self._clips: Sequence[RewardedClip] = ()

    def train_batch(self, clips: Sequence[RewardedClip], view: int) -> np.ndarray:
        """Make one update. Return the mean of each term of the reward, and the mean KL divergence of a caption."""
        self._clips = clips
        features = [item.clip.read((), view * len(clips) + index) for index, item in enumerate(clips)]
        return np.asarray(self._run_step(stack_features(features, ["features", "memory_row"], 1)))

    def read_weights(self) -> Weights:
        return read_variables(self._network.variables)

    def _update_weights(self, inputs: Batch) -> Tensor:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([variable.value for variable in self._variables])
            captions, features, logprobs, divergences = self._sample_captions(inputs)
            terms = tf.numpy_function(self._compute_rewards, [captions, tf.stop_gradient(features)], "float32")
            rewards = ops.reshape(ops.sum(tf.ensure_shape(terms, (None,) * 3), axis=1), logprobs.shape)
            advantages = rewards - ops.mean(rewards, axis=1, keepdims=True)
            loss = ops.mean(_KL_WEIGHT * divergences - advantages * logprobs)
        self._optimizer.apply(list(map(tf.convert_to_tensor, tape.gradient(loss, self._variables))), self._variables)
        return tf.concat([tf.reduce_mean(terms, (0, 2)), [ops.mean(divergences)]], 0)

    def _sample_captions(self, inputs: Batch) -> tuple[Tensor, ...]:
        """Return the token ids, the reference's word features, and each caption's log-probability and KL divergence."""
        decoders = [_ShortlistDecoder(network.architecture, inputs) for network in (self._network, self._reference)]
        evidence = decoders[1].context["token_evidence"]
        scores = _SHORTLIST_EVIDENCE_WEIGHT * evidence[:, 0] + self._token_priors
        shortlist = tf.math.top_k(scores, _SHORTLIST_SIZE).indices
        evidence = tf.gather(evidence, shortlist, axis=2, batch_dims=1)
        kernel = ops.swapaxes(tf.gather(self._token_kernels, shortlist), 1, 2)
        is_repeatable = tf.gather(self._is_repeatable, shortlist)
        shape = shortlist.shape[0], _SAMPLE_COUNT
        tokens, features = [tf.fill(shape, BOS)], []
        mask, is_active, logprobs, divergences = 0.0, tf.ones(shape), 0.0, 0.0
        for _ in range(_MAX_STEP_COUNT):
            gates = tf.gather(self._token_gates, tokens[-1])
            policy, reference = (decoder.compute_logprobs(gates, shortlist, kernel, evidence) for decoder in decoders)
            tempered = tf.nn.log_softmax(policy / _TEMPERATURE + mask)
            indices = tf.reshape(tf.random.categorical(tf.reshape(tempered, (-1, _SHORTLIST_SIZE)), 1, "int32"), shape)
            is_sampled = tf.one_hot(indices, _SHORTLIST_SIZE)
            logprobs += is_active * ops.sum(tempered * is_sampled, axis=2)
            divergences += is_active * ops.sum(ops.exp(policy) * (policy - reference), axis=2)
            word_features = compute_word_features(ops, reference, evidence)
            features.append(ops.stack([ops.sum(feature * is_sampled, axis=2) for feature in word_features], axis=2))
            tokens.append(tf.where(is_active > 0, tf.gather(shortlist, indices, batch_dims=1), PAD))
            mask += is_sampled * tf.where(is_repeatable[:, None], 0.0, SUPPRESSED_LOGPROB)
            is_active *= ops.cast(tokens[-1] != EOS, "float32")
        return ops.stack(tokens, axis=2), ops.stack(features, axis=2), logprobs, divergences

    def _compute_rewards(self, captions: np.ndarray, features: np.ndarray) -> np.ndarray:
        rewards = map(self._reward_model.compute_rewards, self._clips, captions, features, strict=True)
        return np.array(list(rewards), np.float32)
