"""Measure `timeline` on concatenated MSVD clips: speed, time against decoding alone, memory, cuts and summaries."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from measuring import (
    ProcessResult,
    create_parser,
    describe_machine,
    encode_video,
    measure_seconds,
    print_table,
    run_command,
)
from scoring_sets import read_references
from video2text.captioning.segments import CaptionSegment
from video2text.captioning.summarization import summarize_segments
from video2text.evaluation.similarity import compute_embedding_similarity
from video2text.media.reader import open_media
from video2text.text.lexicon import get_content_words

FRAME_RATE = 25
CUT_TOLERANCE_SECONDS = 0.5
CLIPS_PER_SUMMARY = 7
SHOT_SECONDS = 4
ROUND_COUNT = 3
SHOT_COUNTS = {720: (48, 48), 2160: (12, 48)}  # by frame height: distinct shots, and shots after looping
QUICK_SHOT_COUNTS = {720: (8, 24), 2160: (3, 12)}
MIN_CUT_DIFFERENCE = 30  # between consecutive thumbnails, in levels of 255


def list_shuffled_clips(data: Path) -> list[tuple[Path, list[str]]]:
    """Return MSVD's clips with their references. In name order, clips of one source video would be adjacent."""
    clips = list(read_references(data, "MSVD").items())
    return [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]


def join_clips(paths: list[Path], video: Path, height: int, *options: object) -> np.ndarray:
    """Encode the clips at 16:9 with FFmpeg's output `options`, join them in `video`, and return the cut times."""
    filters = f"scale={height * 16 // 9}:{height},setsar=1,fps={FRAME_RATE}"
    options = "-vf", filters, "-an", "-preset", "superfast", "-pix_fmt", "yuv420p", *options
    directory = video.with_suffix("")
    clips = [encode_video(directory / f"{path.stem}.mp4", "-i", path, *options) for path in paths]
    (playlist := directory / "list.txt").write_text("".join(f"file {clip.name}\n" for clip in clips))
    encode_video(video, "-f", "concat", "-safe", 0, "-i", playlist, "-c", "copy")
    durations = {clip: open_media(clip).duration for clip in set(clips)}
    return np.cumsum([durations[clip] for clip in clips])[:-1]


def concatenate_clips(data: Path, work: Path) -> tuple[Path, np.ndarray]:
    """Return a video of all of MSVD's clips at 720p, and the times of its cuts."""
    video = work / "concatenated.mp4"
    return video, join_clips([path for path, _ in list_shuffled_clips(data)], video, 720)


def loop_to_one_hour(video: Path) -> Path:
    return encode_video(video.with_name("hour.mp4"), "-stream_loop", -1, "-i", video, "-t", 3600, "-c", "copy")


def run_timeline(video: Path) -> tuple[ProcessResult, list[CaptionSegment]]:
    result = run_command("timeline", video, "--model", "builtin", "--format", "json")
    return result, [
        CaptionSegment(record["start"], record["end"], record["caption"], record["confidence"])
        for record in map(json.loads, result.stdout.splitlines())
    ]


def count_found_cuts(cut_times: np.ndarray, start_times: list[float]) -> int:
    return sum(any(abs(cut - start) <= CUT_TOLERANCE_SECONDS for start in start_times) for cut in cut_times)


def detect_cuts_minimally(video: Path) -> list[float]:
    """Find cuts with the cheapest decoding that does not rely on a keyframe at each: reference frames, unfiltered."""
    with av.open(video) as file:
        decoder, scaler = file.streams.video[0].codec_context, VideoReformatter()
        decoder.options, decoder.thread_type = {"skip_frame": "noref", "skip_loop_filter": "all"}, "AUTO"
        thumbnails = {
            frame.time: scaler.reformat(frame, 32, 18, "rgb24", interpolation="POINT", threads=1).to_ndarray()
            for frame in file.decode(video=0)
        }
    differences = np.abs(np.diff(np.array(list(thumbnails.values()), np.int16), axis=0)).mean(axis=(1, 2, 3))
    return np.array(list(thumbnails))[1:][differences > MIN_CUT_DIFFERENCE].tolist()


def measure_times[Result](function: Callable[[], Result]) -> tuple[Result, float, float]:
    """Return the call's result, its wall time, and its CPU time including that of subprocesses."""
    start, result, end = os.times(), function(), os.times()
    return result, end.elapsed - start.elapsed, sum(end[:4]) - sum(start[:4])


def compare_with_decoding(
    data: Path, work: Path, shot_counts: dict[int, tuple[int, int]], round_count: int
) -> Iterator[list[object]]:
    """Time a cold `timeline` process and `detect_cuts_minimally` on videos with a cut every `SHOT_SECONDS`."""
    paths = [path for path, _ in list_shuffled_clips(data) if open_media(path).duration >= SHOT_SECONDS]
    for height, (distinct_count, shot_count) in shot_counts.items():
        video = work / f"{height}p-{shot_count}-shots.mp4"
        shot_paths = list(islice(cycle(paths[:distinct_count]), shot_count))
        cut_times = join_clips(shot_paths, video, height, "-t", SHOT_SECONDS)
        if height == min(shot_counts):
            run_timeline(video)  # downloads and compiles the networks
        for _ in range(round_count):
            yield measure_round(video, height, cut_times)


def measure_round(video: Path, height: int, cut_times: np.ndarray) -> list[object]:
    starts, decoding_seconds, decoding_cpu_seconds = measure_times(partial(detect_cuts_minimally, video))
    (_, segments), seconds, cpu_seconds = measure_times(partial(run_timeline, video))
    found_counts = (count_found_cuts(cut_times, times) for times in ([item.start for item in segments], starts))
    return [
        f"{height}p, {segments[-1].end:.0f} s",
        f"{segments[-1].end / seconds:.1f}×",
        f"{seconds:.1f} / {decoding_seconds:.1f} s = {seconds / decoding_seconds:.2f}",
        f"{cpu_seconds:.1f} / {decoding_cpu_seconds:.1f} s = {cpu_seconds / decoding_cpu_seconds:.2f}",
        f"{' / '.join(map(str, found_counts))} of {len(cut_times)}",
    ]


def compare_detectors(video: Path, segments: list[CaptionSegment], cut_times: np.ndarray) -> Iterator[list[object]]:
    from scenedetect import AdaptiveDetector, ContentDetector, detect

    start_times = {"`timeline`": [segment.start for segment in segments]}
    for detector_class in ContentDetector, AdaptiveDetector:
        scenes = detect(str(video), detector_class())
        start_times[f"PySceneDetect, `{detector_class.__name__}`"] = [start.seconds for start, _ in scenes]
    for name, starts in start_times.items():
        yield [name, count_found_cuts(cut_times, starts), f"{len(starts) / (len(cut_times) + 1):.2f}"]


def measure_summaries(
    segments: list[CaptionSegment], cut_times: np.ndarray, references: list[list[str]]
) -> Iterator[list[object]]:
    """Summarize each group of clips, and measure its coverage of them and its sentences that no caption supports."""
    boundaries, first_indices = [0, *cut_times, np.inf], range(0, len(references), CLIPS_PER_SUMMARY)
    for method in "join", "t5":
        similarities, unsupported_count, sentence_count, seconds = [], 0, 0, 0.0
        for first in first_indices:
            last = min(first + CLIPS_PER_SUMMARY, len(references))
            group = [item for item in segments if boundaries[first] <= (item.start + item.end) / 2 < boundaries[last]]
            seconds += measure_seconds(partial(summarize_segments, group, method))
            sentences = [text for text in summarize_segments(group, method).split(".") if text.strip()]
            similarities += [
                max(compute_embedding_similarity([sentence], [clip_references]) for sentence in sentences)
                for clip_references in references[first:last]
            ]
            unsupported_count += sum(
                all(get_content_words(sentence) - get_content_words(segment.caption) for segment in group)
                for sentence in sentences
            )
            sentence_count += len(sentences)
        unsupported = f"{unsupported_count} of {sentence_count}"
        yield [method, f"{np.mean(similarities):.0f}", unsupported, f"{seconds / len(first_indices):.1f} s"]


def main() -> None:
    parser = create_parser(__doc__)
    sections = ["speed", "cuts", "hour", "summaries"]
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--quick", action="store_true", help="measure only the speed, on shorter videos")
    args = parser.parse_args()
    print(describe_machine())
    if args.quick or "speed" in args.only:
        header = [f"a cut every {SHOT_SECONDS} s", "real time, cold", "`timeline` / decoding", "in CPU time", "cuts"]
        shot_counts = QUICK_SHOT_COUNTS if args.quick else SHOT_COUNTS
        print_table(header, compare_with_decoding(args.data, args.work, shot_counts, 1 if args.quick else ROUND_COUNT))
    if args.quick or args.only == ["speed"]:
        return
    video, cut_times = concatenate_clips(args.data, args.work)
    runs = [run_timeline(video), *([run_timeline(loop_to_one_hour(video))] if "hour" in args.only else [])]
    rows = (
        [f"{items[-1].end / 60:.0f} min", f"{items[-1].end / result.seconds:.1f}×", f"{result.peak_megabytes:.0f} MB"]
        for result, items in runs
    )
    print_table(("720p video", "real time, cold", "peak memory"), rows)
    segments = runs[0][1]
    if "cuts" in args.only:
        header = ["", f"of {len(cut_times)} cuts, found within {CUT_TOLERANCE_SECONDS} s", "segments per clip"]
        print_table(header, compare_detectors(video, segments, cut_times))
    if "summaries" in args.only:
        references = [texts for _, texts in list_shuffled_clips(args.data)]
        header = ["summarizer", "similarity to each clip's references", "sentences that no caption supports", "time"]
        print_table(header, measure_summaries(segments, cut_times, references))


if __name__ == "__main__":
    main()
