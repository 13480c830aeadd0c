"""The baseline of the benchmarks: SmolVLM2-256M-Video-Instruct, through transformers, on four frames.

Prints a JSON line for each file, with its caption and the time in seconds, which excludes loading the model.
Without files, it reads one path from each line of standard input.
"""

import argparse
import json
import sys
import time

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from video2text.media.reader import open_media
from video2text.media.sampling import get_uniform_positions

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--repository", default=DEFAULT_REPOSITORY, help="another size of SmolVLM2")
    args = parser.parse_args()
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    processor = AutoProcessor.from_pretrained(args.repository, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(args.repository, dtype=dtype).eval()
    for path in args.files or map(str.strip, sys.stdin):
        start, source = time.perf_counter(), open_media(path)
        # The same `slack` as the built-in model's, so that both have the same decoding cost.
        sample = source.sample(get_uniform_positions(1 if source.is_still else 4), 512, slack=1 / 8)
        question = f"Describe this {'image' if source.is_still else 'video'} in one short sentence."
        content = [*({"type": "image"} for _ in sample.indices), {"type": "text", "text": question}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=prompt, images=list(sample.frames[sample.indices]), return_tensors="pt").to(dtype)
        with torch.inference_mode():
            tokens = model.generate(**inputs, max_new_tokens=40, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        caption = processor.decode(tokens, skip_special_tokens=True).strip()
        print(json.dumps({"path": path, "caption": caption, "seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()
