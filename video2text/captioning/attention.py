"""Plot a model's attention weights for a clip."""

from matplotlib.figure import Figure

from video2text.captioning.captioner import Captioner
from video2text.errors import MediaError, UsageError
from video2text.media.reader import Media
from video2text.runtime.devices import use_device
from video2text.writers.plots import plot_spatial_attention, plot_temporal_attention


def plot_attention(captioner: Captioner, media: Media, beam: int | None = None) -> Figure:
    """Caption `media`, and plot each word's attention over the grid or over the frames, whichever the model uses."""
    attended_input = captioner.decoder.attended_input
    if attended_input is None:
        raise UsageError(f"{captioner.name} has no attention to draw; attend-gru, transformer and attend-video have")
    sample = captioner.extractor.sample_frames(captioner.open(media))
    if (features := captioner.extractor.extract_features(sample)) is None:
        raise MediaError(f"{media}: every frame is blank, so there is no attention to draw")
    with use_device(captioner.device):
        hypothesis = captioner.decoder.generate([features], beam)[0][0]
        weights = captioner.decoder.compute_attention(features, hypothesis)
    words = [captioner.model.vocabulary.tokens[token] for token in hypothesis.tokens]
    indices = captioner.extractor.get_frame_sampler().get_input_indices(attended_input, len(sample.indices))
    frames = sample.frames[sample.indices[indices]]
    if attended_input == "grid":
        return plot_spatial_attention(frames[0], words, weights)
    return plot_temporal_attention(frames, words, weights)
