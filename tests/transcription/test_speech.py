import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from footage import draw_moving_shape, write_video
from narration import synthesize_speech
from video2text.errors import MediaError, ModelError, UsageError
from video2text.media.audio import SAMPLE_RATE, AudioBlock, AudioSource
from video2text.transcription.transcriber import TranscriptionOptions, transcribe_media

speech_module = pytest.importorskip("video2text.transcription.speech")
voice_activity = pytest.importorskip("video2text.transcription.voice_activity")

SENTENCE = "Thank you very much for listening."


def transcribe(path, **options):
    return transcribe_media(path, TranscriptionOptions(speech=True, **options))


def read_samples(path):
    return np.concatenate([block.samples for block in AudioSource(Path(path)).iter_blocks()])


def test_segments_are_timed_across_silence(ffmpeg):
    first, second = synthesize_speech("1.wav", SENTENCE), synthesize_speech("2.wav", "The meeting is on Monday.")
    graph = "[0]adelay=2000[a];[1]adelay=40000[b];[a][b]amix=normalize=0"
    ffmpeg("-i", first, "-i", second, "-filter_complex", graph, "talk.flac")
    transcript = transcribe("talk.flac")
    assert [segment.text for segment in transcript.speech] == [SENTENCE, "The meeting is on Monday."]
    times = [time for segment in transcript.speech for time in (segment.start, segment.end)]
    assert times == pytest.approx([2, 4, 40, 41.6], abs=0.6)
    assert (transcript.language, transcript.is_audio_only) == ("en", True)


def test_checkpoint_is_converted_into_empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("VIDEO2TEXT_HOME", str(tmp_path))
    load_model = speech_module._load_cached.__wrapped__
    assert "de" in load_model("base").supported_languages
    [weights_path] = tmp_path.glob("speech/*/model.bin")
    assert weights_path.stat().st_size < 100 * 2**20
    weights_path.write_bytes(b"")
    with pytest.raises(ModelError, match="delete it and run again"):
        load_model("base")


def test_language_is_detected():
    speech = synthesize_speech("es.wav", "Buenos días a todos. Muchas gracias por venir a nuestra casa.", "es")
    transcript = transcribe(speech)
    assert transcript.language == "es"
    assert "gracias" in " ".join(segment.text for segment in transcript.speech)


@pytest.mark.parametrize(
    "source",
    [
        "anullsrc",
        "anoisesrc=color=pink:seed=1",
        "aevalsrc='exp(-3*mod(t,0.5))*(sin(2*PI*t*220*pow(2,mod(floor(2*t)*5,12)/12))+sin(2*PI*t*110))/3'",
    ],
    ids=["silence", "noise", "melody"],
)
def test_audio_without_speech_has_no_segments(ffmpeg, source):
    ffmpeg("-f", "lavfi", "-i", source, "-t", 10, "audio.wav")
    transcript = transcribe("audio.wav")
    assert (transcript.speech, transcript.language) == ((), None)


def test_film_music_has_no_segments(data):
    assert transcribe(data / "media" / "bunny-30s.webm").speech == ()
    assert transcribe(data / "media" / "audio-only.mp3").speech == ()


def test_media_without_audio_has_no_segments():
    assert transcribe(write_video("silent.mp4", draw_moving_shape())).speech == ()
    assert transcribe(draw_moving_shape()).speech == ()


def test_audio_only_file_requires_speech():
    pytest.importorskip("rapidocr")
    with pytest.raises(MediaError, match="audio only"):
        transcribe_media(synthesize_speech("1.wav", SENTENCE), TranscriptionOptions(ocr=True))


def test_windows_cover_speech_once_in_bounded_memory():
    samples = read_samples(synthesize_speech("1.wav", SENTENCE))
    period = np.pad(samples, (0, 7 * SAMPLE_RATE - len(samples)))  # one repetition straddles the first buffer's end

    def measure_windows(repeat_count):
        blocks = (
            AudioBlock(index * SAMPLE_RATE, period[index % 7 * SAMPLE_RATE :][:SAMPLE_RATE].copy())
            for index in range(7 * repeat_count)
        )
        tracemalloc.start()
        starts = []
        for window in voice_activity.iter_speech_windows(blocks):
            assert len(window.concatenate_samples()) <= 30 * SAMPLE_RATE
            starts += [region.start / SAMPLE_RATE for region in window.regions]
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert starts == pytest.approx(range(0, 7 * repeat_count, 7), abs=0.5)
        return peak_bytes

    assert measure_windows(90) < 1.2 * measure_windows(40)


def test_word_time_maps_to_region_with_largest_overlap():
    regions = [AudioBlock(start * SAMPLE_RATE, np.zeros(2 * SAMPLE_RATE)) for start in (10, 50)]
    convert = voice_activity.SpeechWindow(regions).convert_to_file_time
    assert convert(0.5, 1) == (10.5, 11)
    assert convert(1.75, 2.5) == (50, 50.5)
    assert convert(3, 3) == (51, 51)


@pytest.mark.parametrize("options", [{"speech": "huge"}, {"language": "de"}])
def test_options_reject_invalid_values(options):
    with pytest.raises(UsageError):
        TranscriptionOptions(**options)
