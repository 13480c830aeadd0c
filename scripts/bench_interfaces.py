"""Time every command, the Python API and the web API, on small and large inputs, beside a lower bound and SmolVLM2.

The lower bound is the time to decode the required frames, plus the backbone's arithmetic at the CPU's measured peak.
`--only` selects one of three parts: `interfaces`, the above; `index`, which compares `index` with `timeline` on the
same files; `scale`, which runs `index` without inference, and `cluster`, on 10,000 and on 100,000 synthetic shots.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urljoin

import av
import numpy as np
from PIL import Image

import synthetic_index
import video2text
from bench_builtin import run_baseline
from bench_timeline import SHOT_SECONDS, concatenate_clips, join_clips, list_shuffled_clips, loop_to_one_hour
from measuring import (
    create_parser,
    describe_machine,
    encode_video,
    measure_command,
    measure_interleaved,
    measure_seconds,
    print_table,
    run_command,
    run_python,
)
from scoring_sets import DATASETS, read_references
from video2text.backbones.quantization import apply_pointwise_convolution
from video2text.runtime.files import SAMPLE_VIDEO
from video2text.runtime.openvino_compilation import compile_model

SIGLIP_OPERATIONS_PER_FRAME = 12 * (2 * 196 * 12 * 768**2 + 4 * 196**2 * 768)  # dense layers and attention
INDEXED_CLIP_COUNT = 5
SCALE_SHOT_COUNTS = 10_000, 100_000
SERVER_TOKEN = secrets.token_urlsafe()


def measure_peak_operations() -> float:
    """Return the operations per second of one large int8 dense layer."""
    import openvino as ov  # after video2text, which turns its telemetry off

    inputs = ov.opset15.parameter([1, 2048, 2048], np.float32)
    kernel, bias = np.ones((4096, 2048), np.float32), np.zeros(4096, np.float32)
    outputs = apply_pointwise_convolution(inputs, np.array([[0.0], [1.0]]), kernel, bias)
    model = compile_model(ov.Model([ov.opset15.result(outputs)], [inputs]))
    run_inference = partial(model, np.ones((1, 2048, 2048), np.float32), share_outputs=True)
    return 2 * 2048 * 2048 * 4096 / min(measure_seconds(run_inference) for _ in range(20))


def encode_phone_video(work: Path, height: int) -> Path:
    """Loop 5 s of video that has one keyframe per second, B-frames and about a phone's bit rate."""
    options = "-preset", "superfast", "-g", 30, "-b:v", f"{height // 60}M", "-pix_fmt", "yuv420p"
    filters = f"scale={height * 16 // 9}:{height},fps=30,noise=alls=6:allf=t"
    clip = encode_video(work / f"clip-{height}.mp4", "-i", SAMPLE_VIDEO, "-vf", filters, *options)
    return encode_video(work / f"phone-{height}.mp4", "-stream_loop", 5, "-i", clip, "-c", "copy")


def create_inputs(data: Path, work: Path) -> dict[str, Path]:
    work.mkdir(parents=True, exist_ok=True)
    if not (photo := work / "photo.jpg").exists():
        Image.open(data / "media/motion-photo.jpg").resize((4032, 3024)).save(photo, quality=92)
    return {
        "a 12-megapixel photo": photo,
        "a 5 s clip": SAMPLE_VIDEO,
        "30 s of 1080p": encode_phone_video(work, 1080),
        "30 s of 4K": encode_phone_video(work, 2160),
        "an hour of 720p": loop_to_one_hour(concatenate_clips(data, work)[0]),
    }


@contextmanager
def run_server(index: Path) -> Iterator[str]:
    """Run `serve`, and yield its URL."""
    command = sys.executable, "-m", "video2text", "serve", "--model", "builtin", "--port", "0", "--index", index
    environment = os.environ | {"VIDEO2TEXT_TOKEN": SERVER_TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def send_request(server_url: str, route: str, file: Path | None = None) -> None:
    """Send a GET request, or POST `file`. It is memory-mapped, so that reading it is not part of the time."""
    body = np.memmap(file, mode="r").data if file else None
    headers = {"Content-Type": "application/octet-stream", "Authorization": f"Bearer {SERVER_TOKEN}"}
    request = urllib.request.Request(urljoin(server_url, route), body, headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()


def measure_captions(files: dict[str, Path], server_url: str) -> Iterator[list[object]]:
    captioner, peak_operations = video2text.load("builtin"), measure_peak_operations()
    baseline_records = run_baseline([SAMPLE_VIDEO, *files.values()])[1:]

    def decode_frames(file: Path) -> np.ndarray:
        return captioner.extractor.sample_frames(captioner.open(file)).frames

    for (label, file), baseline_record in zip(files.items(), baseline_records, strict=True):
        inference_seconds = min(len(decode_frames(file)), 2) * SIGLIP_OPERATIONS_PER_FRAME / peak_operations
        durations = [
            run_command("predict", file, "--model", "builtin").seconds,
            measure_seconds(partial(captioner.caption, file), 3),
            measure_seconds(partial(send_request, server_url, f"/api/caption?{urlencode({'name': file.name})}", file)),
            measure_seconds(partial(decode_frames, file), 3) + inference_seconds,
            baseline_record["seconds"],
        ]
        yield [label, *(f"{seconds:.2f} s" for seconds in durations)]


def compare_with_full_decoding(file: Path) -> list[str]:
    def decode_all_frames() -> None:
        with av.open(file) as container:
            container.streams.video[0].cctx.thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass

    caption_seconds = measure_seconds(partial(video2text.load("builtin").caption, file), 3)
    decoding_seconds = measure_seconds(decode_all_frames)
    return [f"{caption_seconds:.2f} s", f"{decoding_seconds:.2f} s", f"{decoding_seconds / caption_seconds:.0f}×"]


def measure_commands(data: Path, files: dict[str, Path], scratch: Path, server_url: str) -> Iterator[list[str]]:
    photos, results = list(read_references(data, "COCO"))[:100], scratch / "out.jsonl"
    model_flags, index_flags = ("--model", "builtin"), ("--index", scratch / "index")
    caption_flags = "--captions", data / DATASETS["COCO"].caption_file, "--allow-missing"
    yield measure_command("`--help`", "predict", "--help")
    yield measure_command("`predict`, 100 photos", "predict", *photos, *model_flags, "--out", results)
    yield measure_command("`evaluate`, 100 photos", "evaluate", results, *caption_flags)
    yield measure_command("`index`, 100 photos", "index", *photos, *model_flags, *index_flags)
    yield measure_command("`search`, 100 photos", "search", "a cat", *index_flags)
    yield measure_command("`cluster`, 100 photos", "cluster", *index_flags)
    for route in "/api/search?q=cat", "/api/clusters":
        yield [f"`{route}`, warm", f"{measure_seconds(partial(send_request, server_url, route), 3):.2f} s", ""]
    for label in "30 s of 1080p", "30 s of 4K":
        yield measure_command(f"`timeline`, {label}", "timeline", files[label], *model_flags)
    updates = run_command("live", SAMPLE_VIDEO, *model_flags, "--json").stdout.splitlines()
    yield ["`live`, maximum caption age", f"{max(json.loads(line)['age'] for line in updates):.2f} s", ""]


def measure_scale(work: Path, shot_count: int) -> list[str]:
    """Return the time and the peak memory of `index`, of its second run and of `cluster`."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        directory, index = Path(scratch, "media"), Path(scratch, "index")
        for number in range(shot_count // synthetic_index.SHOTS_PER_FILE):
            (directory / str(number // 200)).mkdir(parents=True, exist_ok=True)
            (directory / f"{number // 200}/{number}.mp4").write_text(str(number))
        results = [run_python(synthetic_index.__file__, directory, index) for _ in range(2)]
        results.append(run_command("cluster", "--index", index))
    return [f"{shot_count:,}", *(f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB" for result in results)]


def report_scale(_data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    header = "shots", "`index`, without inference", "`index` again", "`cluster`"
    print_table(header, (measure_scale(work, shot_count) for shot_count in SCALE_SHOT_COUNTS))


def report_index(data: Path, work: Path) -> None:
    clips = [path for path, _ in list_shuffled_clips(data)[:INDEXED_CLIP_COUNT]]
    join_clips(clips, concatenation := work / "cuts.mp4", 720, "-t", SHOT_SECONDS)
    arguments = *clips, concatenation, "--model", "builtin"
    run_command("predict", SAMPLE_VIDEO, "--model", "builtin")  # fills the cache of compiled models

    def measure_index() -> float:
        with tempfile.TemporaryDirectory(dir=work) as index:
            return run_command("index", *arguments, "--index", index).seconds

    durations = measure_interleaved(measure_index, lambda: run_command("timeline", *arguments).seconds)
    cells = *(f"{seconds:.2f} s" for seconds in durations), f"{durations[0] / durations[1]:.2f}×"
    print_table(("", "`index`", "`timeline`", "ratio"), [(f"{len(clips)} clips, and their 720p concatenation", *cells)])


def report_interfaces(data: Path, work: Path) -> None:
    files = create_inputs(data, work)
    with tempfile.TemporaryDirectory() as scratch, run_server(Path(scratch, "index")) as server_url:
        header = "one caption of", "command, cold", "Python, warm", "web, with upload", "lower bound", "SmolVLM2, warm"
        print_table(header, measure_captions(files, server_url))
        print_table(("30 s of 4K", "decoding all frames", "ratio"), [compare_with_full_decoding(files["30 s of 4K"])])
        print_table(("", "time", "peak memory"), measure_commands(data, files, Path(scratch), server_url))


def main() -> None:
    reports = {"interfaces": report_interfaces, "index": report_index, "scale": report_scale}
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=reports, help="run one part (default: all)")
    args = parser.parse_args()
    print(describe_machine())
    for name in [args.only] if args.only else reports:
        reports[name](args.data, args.work)


if __name__ == "__main__":
    main()
