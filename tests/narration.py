"""Synthesised speech and slides for the transcription tests."""

import shutil
import subprocess

import cv2
import numpy as np
import pytest

from footage import run_ffmpeg, write_video


def synthesize_speech(path, text, voice="en-us"):
    if not (shutil.which("espeak-ng") and shutil.which("ffmpeg")):
        pytest.skip("espeak-ng or FFmpeg's command is not installed")
    pytest.importorskip("faster_whisper")
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, text], check=True)
    return path


def draw_slide(*lines, watermark=None, size=(640, 360)):
    slide = np.full((size[1], size[0], 3), 250, np.uint8)
    for index, line in enumerate(lines):
        cv2.putText(slide, line, (40, 90 + 70 * index), cv2.FONT_HERSHEY_SIMPLEX, 1.3, 0, 2, cv2.LINE_AA)
    if watermark:
        origin = size[0] - 150, size[1] - 20
        cv2.putText(slide, watermark, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 0, 1, cv2.LINE_AA)
    return slide


def write_slides(path, slides, seconds_per_slide=3):
    return write_video(path, [slide for slide in slides for _ in range(5 * seconds_per_slide)], rate=5)


def write_talk(path):
    """Write two slides of 3 s, with speech from 3.2 s."""
    speech = synthesize_speech(path.with_name(".speech.wav"), "Thank you very much for listening.")
    slides = [draw_slide("Harbour Report", "Maria Okafor"), draw_slide("Budget 2031", "Total 4817", "Questions")]
    video = write_slides(path.with_name(".slides.mp4"), slides)
    run_ffmpeg("-i", video, "-i", speech, "-af", "adelay=3200", "-c:v", "copy", path)
    return path
