"""A captioner and a text encoder that recognize three colors without inference, and footage in those colors."""

import threading
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from footage import write_video
from video2text.captioning.caption import BLANK_CAPTION, Caption
from video2text.captioning.captioner import Captioner
from video2text.captioning.feature_extractor import FeatureExtractor
from video2text.captioning.keywords import load_keyword_table
from video2text.media.source import is_blank
from video2text.retrieval.embeddings import SIGLIP
from video2text.runtime.cancellation import check_cancelled
from video2text.runtime.tensors import l2_normalize

CAPTIONS = {"red": "a red dog", "green": "a green horse", "blue": "a blue car"}


def get_keyword_embedding(keyword):
    """Return a unit vector whose best keyword is `keyword`."""
    table = load_keyword_table()
    return l2_normalize(table.weights[table.labels.tolist().index(keyword)])


def embed_sentences(sentences):
    """Embed a sentence as the colors that it names, or else as the opposite of all three, plus a little noise."""
    embeddings = {color: get_keyword_embedding(caption.split()[-1]) for color, caption in CAPTIONS.items()}
    rows = []
    for sentence in sentences:
        noise = np.random.default_rng(list(sentence.encode())).normal(0, 1e-3, 768)
        named_embeddings = [embeddings[word] for word in sentence.split() if word in embeddings]
        rows.append(l2_normalize(sum(named_embeddings or [-sum(embeddings.values())], noise)))
    return np.array(rows, np.float32)


def get_frame_caption(frame):
    return list(CAPTIONS.values())[frame.mean(axis=(0, 1)).argmax()]


def embed_frames(frames, _frame_count=None):
    return embed_sentences([get_frame_caption(frames[len(frames) // 2])])[0]


class StubFeatureExtractor(FeatureExtractor):
    """Embeds the color of a clip's first frame. While `gate` is clear, a blue clip blocks."""

    def __init__(self, model, gate):
        super().__init__(model, "builtin", "cpu")
        self._gate = gate

    def preload_backbones(self, source, approximate=False):
        return nullcontext()

    def extract_features(self, sample, max_frame_count=None, approximate=False):
        if is_blank(sample.frames[0]):
            return None
        caption = get_frame_caption(sample.frames[0])
        while caption == CAPTIONS["blue"] and not self._gate.wait(0.01):
            check_cancelled()
        return {"features": embed_sentences([caption]), "caption": caption}


class StubCaptioner(Captioner):
    """Captions a clip by the color of its first frame. While `gate` is clear, a blue clip blocks."""

    def __init__(self):
        self.name, self.identity, self.device, self.backbone = "builtin", "stub", "cpu", SIGLIP
        self.model = SimpleNamespace(
            calibration=(1, 0),
            config=SimpleNamespace(frames=2, backbone="siglip", options={}),
            decoding_config=SimpleNamespace(beam=1),
            fingerprint=SIGLIP.fingerprint,
            input_shapes={"features": [2, 768]},
            needs_exact_frames=False,
        )
        self.gate = threading.Event()
        self.gate.set()
        self.extractor = StubFeatureExtractor(self.model, self.gate)

    def warm_up(self):
        pass

    def generate_caption(self, features, beam=None, top=1):
        return Caption(features["caption"], 0.8) if features else Caption(BLANK_CAPTION, 1.0)


def draw_color_frame(color, seed=0):
    """Return a (48, 64, 3) frame with a random pattern in one channel."""
    channel = list(CAPTIONS).index(color)
    frame = np.full((48, 64, 3), 20, np.uint8)
    frame[..., channel] = np.random.default_rng([channel, seed]).integers(90, 256, (6, 8)).repeat(8, 0).repeat(8, 1)
    return frame


def write_color_image(path, color, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw_color_frame(color, seed)).save(path)
    return Path(path)


def write_color_video(path, colors=tuple(CAPTIONS), **options):
    """Write a shot of 3 s for each color."""
    return write_video(path, [draw_color_frame(color) for color in colors for _ in range(30)], **options)
