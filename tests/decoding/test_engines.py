from dataclasses import replace

import numpy as np
import pytest

from markers import mark_exhaustive_except
from tiny_models import RandomClip, create_random_model
from video2text.decoding.caption_decoder import CaptionDecoder
from video2text.models.configs import DecodingConfig
from video2text.models.registry import BUILTIN_ARCHITECTURES


@pytest.mark.parametrize("architecture", mark_exhaustive_except(BUILTIN_ARCHITECTURES, "msvd_lstm", "attend_gru"))
def test_compiled_search_matches_openvino(architecture):
    network, model = create_random_model(architecture)
    from video2text.decoding.keras_engine import KerasEngine

    model = replace(
        model, config=replace(model.config, max_tokens=5), decoding_config=DecodingConfig(beam=3, tidy=True)
    )
    clips, decoders = [RandomClip(seed).arrays for seed in (0, 1)], [CaptionDecoder(model, KerasEngine(network))]
    if model.graph_archive:
        decoders.append(CaptionDecoder(model))
    else:  # on JAX, compare with the search in NumPy
        from video2text.training.step_engine import KerasStepEngine

        decoders.append(CaptionDecoder(model, KerasStepEngine(network)))
    actual, expected = (decoder.generate(clips) for decoder in decoders)
    assert [[item.text for item in clip] for clip in actual] == [[item.text for item in clip] for clip in expected]
    assert actual[1][0].mean_logprob == pytest.approx(expected[1][0].mean_logprob, abs=1e-3)
    if model.attended_input:
        first, second = (decoder.compute_attention(clips[0], expected[0][0]) for decoder in decoders)
        assert first == pytest.approx(second, abs=1e-4)
        assert first.sum(axis=1) == pytest.approx(np.ones(len(expected[0][0].tokens)), abs=1e-4)
