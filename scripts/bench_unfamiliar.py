"""Caption 30 out-of-distribution clips and images, beside SmolVLM2, and draw them in WORK/unfamiliar.png."""

import json
from pathlib import Path

import numpy as np
import sklearn.datasets
from matplotlib.figure import Figure

import video2text
from bench_builtin import run_baseline
from measuring import create_parser, encode_video, print_table
from video2text.media.reader import open_media

MEDIA_NAMES = (
    "sintel.mp4 bunny-30s.webm cartoon.gif hdr10.mp4 photo.heic motion-photo.jpg phone.3gp windows.wmv av1.mp4"
)
COCO_IMAGE_IDS = 11813, 106235, 391648, 357501, 802, 252332, 275791, 99053, 249025, 215778, 161044


def draw_screens(directory: Path) -> list[Path]:
    figures = {name: Figure(figsize=(8, 4.5)) for name in ("chart", "slide", "code", "table")}
    figures["chart"].add_subplot(title="Rainfall", xlabel="month", ylabel="mm").bar(range(1, 13), np.arange(12) % 7 + 2)
    figures["slide"].text(0.08, 0.8, "Why cells divide", size=30, color="navy")
    figures["slide"].text(0.1, 0.25, "• Growth\n• Repair of tissue\n• Reproduction", size=20, linespacing=2)
    figures["code"].set_facecolor("#1e1e1e")
    code = Path(json.__file__).read_text().splitlines()[230:262]
    figures["code"].text(0.02, 0.98, "\n".join(code), family="monospace", size=8, color="#9cdcfe", va="top")
    axes = figures["table"].add_axes((0, 0, 1, 1))
    axes.table(np.random.default_rng(0).integers(9999, size=(16, 7)), colLabels=list("ABCDEFG"), bbox=(0, 0, 1, 1))
    for name, figure in figures.items():
        figure.savefig(directory / f"{name}.png")
    return [directory / f"{name}.png" for name in figures]


def collect_files(data: Path, work: Path) -> list[Path]:
    tutorial = data / "media/tutorial-85s.m4v"
    excerpts = [
        encode_video(work / f"tutorial-{start}.mp4", "-ss", start, "-t", 4, "-i", tutorial) for start in (0, 20, 45, 70)
    ]
    return [
        *draw_screens(work),
        *excerpts,
        *(data / "media" / name for name in MEDIA_NAMES.split()),
        *sorted(Path(sklearn.datasets.__file__).with_name("images").glob("*.jpg")),
        *(data / f"coco/images/{image_id:012}.jpg" for image_id in COCO_IMAGE_IDS),
    ]


def draw_contact_sheet(files: list[Path], path: Path) -> None:
    figure = Figure(figsize=(15, 12), layout="constrained")
    for index, file in enumerate(files, start=1):
        axes = figure.add_subplot(5, 6, index, title=str(index), xticks=[], yticks=[])
        axes.imshow(open_media(file).sample([0.5], 256).frames[0])
    figure.savefig(path)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--no-peer", action="store_true", help="do not run SmolVLM2")
    args = parser.parse_args()
    files = collect_files(args.data, args.work)
    draw_contact_sheet(files, args.work / "unfamiliar.png")
    baseline_captions = [""] * len(files) if args.no_peer else [record["caption"] for record in run_baseline(files)]
    results = zip(files, video2text.load("builtin").caption_many(files), baseline_captions, strict=True)
    rows = (
        [index, file.name, caption, f"{caption.confidence:.2f}", baseline_caption]
        for index, (file, caption, baseline_caption) in enumerate(results, start=1)
    )
    print_table(("", "file", "video2text", "confidence", "SmolVLM2"), rows)


if __name__ == "__main__":
    main()
