"""Measure the speed and word error rate of `--speech` on synthesized speech, beside Whisper in transformers.

    python scripts/bench_speech.py [--peer-python PYTHON] [--speech-model SIZE]

Requires espeak-ng and the `speech` extra. PYTHON is an interpreter that has torch and transformers (the `peers`
extra). Times exclude loading the model. Both systems detect the language and produce timestamps.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from nltk import edit_distance

from video2text.media.audio import SAMPLE_RATE, AudioSource
from video2text.transcription.speech import load_whisper, transcribe_speech
from video2text.transcription.whisper_checkpoints import DEFAULT_SPEECH_MODEL, WHISPER_CHECKPOINTS

VOICES = "en-us", "en-gb", "en-us+f3"
WORDS_PER_MINUTE = 160
PAUSE_SECONDS = 0.4
# No numbers or abbreviations, so that the error rate does not depend on a text normalizer.
SENTENCES = """
Good morning, and welcome to the annual meeting of the historical society.
Last winter a storm damaged the roof of the old library.
The builders found a box of letters hidden behind the chimney.
Most of them were written by a young doctor who worked in the village.
She describes the weather, her patients, and the price of bread.
We have scanned every page and will publish them in the spring.
If you would like to help, please speak to me after the lecture.
The next picture shows the railway station before the fire.
You can see the water tower on the left and the market on the right.
Nobody knows who took this photograph or why it was kept.
To replace the battery, turn the camera off and open the small door underneath.
Press the orange button until the light begins to flash.
Never leave the charger in direct sunlight or near a heater.
When the recording is finished, copy the files to your computer.
Heat a little oil in a large pan and add the chopped onions.
Stir gently until they are soft, then pour in the tomatoes.
The sauce should simmer while you prepare the salad.
Heavy rain is expected across the north of the country this evening.
Drivers are advised to avoid the coast road and to allow extra time.
The match was delayed because the visiting team missed their train.
Scientists believe that these birds use the stars to find their way home.
They travel across the ocean without stopping to eat or sleep.
Our company opened a new factory and hired more engineers.
Thank you all for coming, and have a safe journey back.
""".strip().splitlines()

PEER_SCRIPT = """
import json, sys, time, wave
import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

path, repository, revision = sys.argv[1:]
processor = WhisperProcessor.from_pretrained(repository, revision=revision)
model = WhisperForConditionalGeneration.from_pretrained(repository, revision=revision).float()
wall_start, cpu_start = time.perf_counter(), time.process_time()
with wave.open(path) as file:
    samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
inputs = processor(
    samples, sampling_rate=16000, return_tensors="pt", truncation=False, padding="longest", return_attention_mask=True
)
[text] = processor.batch_decode(model.generate(**inputs, return_timestamps=True), skip_special_tokens=True)
print(json.dumps([text, time.perf_counter() - wall_start, time.process_time() - cpu_start]))
"""


def synthesize_speech(path: Path) -> float:
    """Write all sentences as one WAV file, and return its duration in seconds."""
    chunks = []
    for index, sentence in enumerate(SENTENCES):
        voice = VOICES[index * len(VOICES) // len(SENTENCES)]
        subprocess.run(["espeak-ng", "-v", voice, "-s", str(WORDS_PER_MINUTE), "-w", path, sentence], check=True)
        chunks += [block.samples for block in AudioSource(path).iter_blocks()]
        chunks.append(np.zeros(round(PAUSE_SECONDS * SAMPLE_RATE)))
    samples = (np.concatenate(chunks).clip(-1, 1) * 32767).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return len(samples) / SAMPLE_RATE


def split_words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def measure_video2text(path: Path, model_name: str) -> tuple[str, float, float]:
    """Return the transcript, and the wall time and CPU time in seconds."""
    load_whisper(model_name)
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    segments, _ = transcribe_speech(AudioSource(path).iter_blocks(), model_name)
    text = " ".join(segment.text for segment in segments)
    return text, time.perf_counter() - wall_start, time.process_time() - cpu_start


def measure_peer(path: Path, model_name: str, python: Path) -> tuple[str, float, float]:
    checkpoint = WHISPER_CHECKPOINTS[model_name]
    command = [python, "-c", PEER_SCRIPT, path, checkpoint.repository, checkpoint.revision]
    return tuple(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument("--speech-model", choices=WHISPER_CHECKPOINTS, default=DEFAULT_SPEECH_MODEL)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "speech.wav")
        duration = synthesize_speech(path)
        results = {"video2text": measure_video2text(path, args.speech_model)}
        if args.peer_python:
            results["transformers"] = measure_peer(path, args.speech_model, args.peer_python)
    reference = split_words(" ".join(SENTENCES))
    print(f"whisper-{args.speech_model}: {duration:.0f} s of audio, {len(reference)} words\n")
    print("| system | word error rate | wall time | × real time | CPU time |\n|---|---|---|---|---|")
    for name, (text, wall_seconds, cpu_seconds) in results.items():
        error_rate = edit_distance(reference, split_words(text)) / len(reference)
        speed = duration / wall_seconds
        print(f"| {name} | {error_rate:.1%} | {wall_seconds:.1f} s | {speed:.1f} | {cpu_seconds:.1f} s |")


if __name__ == "__main__":
    main()
