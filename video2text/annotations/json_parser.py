"""Parse JSON and JSON Lines: MSVD, MSR-VTT, VATEX, ActivityNet Captions, COCO, Karpathy's splits and plain records."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from video2text.annotations.caption_cells import split_string
from video2text.annotations.columns import (
    FILE_COLUMN_NAMES,
    SAMPLE_SIZE,
    create_columns,
    get_caption_kind,
    normalize_column_name,
)
from video2text.annotations.labels import STANDARD_SPLITS, Labels, normalize_split_name
from video2text.annotations.layout import Layout, resolve_layout
from video2text.annotations.matching import format_name_list
from video2text.annotations.options import LabelOptions
from video2text.annotations.parse_error import ParseError
from video2text.annotations.records import add_record
from video2text.annotations.segments import create_clip, parse_time

log = logging.getLogger(__name__)

type Record = dict[str, Any]

_EXPLICIT_FILE_KEYS = set(FILE_COLUMN_NAMES) - {"id", "name"}
_TIMELINE_KEYS = {"path", "start", "end", "caption", "confidence"}
_WHITESPACE = re.compile(r"[\s\ufeff]*")
_SPLIT_IN_FILE_NAME = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:idation)?|test(?:ing)?)(?![a-z])")


class _Number(str):
    """A JSON number as written, so that an id such as 1.10 keeps its digits."""


def parse_json(labels: Labels, text: str, options: LabelOptions) -> None:
    """Detect the layout of the JSON `text`, and add its captions to `labels`."""
    try:
        documents = list(_iter_documents(text))
        if len(documents) == 1 and isinstance(documents[0], dict):
            _parse_object(labels, documents[0], options)
        else:
            records = [item for document in documents for item in _wrap_in_list(document)]
            records = records if options.caption_columns else _remove_timeline_summaries(records)
            is_vatex = bool(records) and "encap" in _normalize_keys(records[0])
            _add_records(labels, records, options, _get_split_from_file_name(labels) if is_vatex else "")
    except RecursionError as error:
        raise ParseError("JSON nested too deeply to be captions") from error
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"a record has no {error}" if isinstance(error, KeyError) else str(error)
        raise ParseError(f"unsupported JSON layout ({cause}); docs/data.md lists the formats") from error


def _iter_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(
        parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None, object_pairs_hook=_create_object
    )
    offset = 0
    while (whitespace := _WHITESPACE.match(text, offset)) and whitespace.end() < len(text):
        try:
            document, offset = decoder.raw_decode(text, whitespace.end())
        except json.JSONDecodeError as error:
            raise ParseError(f"not valid JSON ({error.msg})", f"line {error.lineno}") from error
        yield document


def _create_object(pairs: list[tuple[str, Any]]) -> Record:
    """Reject a repeated key with different values, of which `json` would keep only the last."""
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if value != record[key]:
                count = Counter(key for key, _ in pairs)[key]
                raise ParseError(f"the key {key!r} occurs {count} times in one object; merge its values into one list")
    return record


def _wrap_in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _remove_timeline_summaries(records: list[Any]) -> list[Any]:
    """Remove the record that `timeline --summary --format json` prints after the segments of each video."""
    if not (records and isinstance(records[0], dict) and records[0].keys() >= _TIMELINE_KEYS):
        return records
    return [record for record in records if not (isinstance(record, dict) and record.keys() == {"path", "summary"})]


def _check_object(record: object) -> None:
    if not isinstance(record, dict):
        raise TypeError(f"expected an object with a clip and its captions, got {str(record)[:40]!r}")


def _normalize_keys(record: Record) -> Record:
    _check_object(record)
    return {normalize_column_name(key): value for key, value in record.items()}


def _get_split_from_file_name(labels: Labels) -> str:
    """Return the split of a data set that has one file for each: `train.json`, `captions_val2017.json`."""
    splits = set(_SPLIT_IN_FILE_NAME.findall(labels.path.stem.lower()))
    return splits.pop() if len(splits) == 1 else ""


def _has_file_key(keys: Iterable[str], options: LabelOptions) -> bool:
    return bool(options.file_column) or any(normalize_column_name(key) in FILE_COLUMN_NAMES for key in keys)


def _has_caption_key(keys: Iterable[str], options: LabelOptions) -> bool:
    return bool(options.caption_columns) or any(get_caption_kind(normalize_column_name(key)) for key in keys)


def _is_record(value: object, options: LabelOptions) -> bool:
    if not isinstance(value, dict):
        return False
    names = set(map(normalize_column_name, value))
    requested = {normalize_column_name(key) for key in (options.file_column, *options.caption_columns) if key}
    return requested <= names and _has_file_key(value, options) and _has_caption_key(value, options)


def _parse_object(labels: Labels, document: Record, options: LabelOptions) -> None:
    sections = _normalize_keys(document)
    if {"videos", "sentences"} <= sections.keys():
        _parse_msrvtt(labels, sections)
    elif {"images", "annotations"} <= sections.keys():
        _parse_coco(labels, sections)
    elif _is_record(document, options):
        _add_records(labels, [document], options)
    elif isinstance(sections.get("database"), dict):  # YouCook2
        _parse_mapping(labels, sections["database"], options)
    elif any(_is_record_list(value, options) or _is_split_section(key, value) for key, value in document.items()):
        for key, value in document.items():
            split = key if normalize_split_name(key) in STANDARD_SPLITS else ""
            if _is_record_list(value, options):
                _add_records(labels, value, options, split)
            elif _is_split_section(key, value):
                _parse_mapping(labels, value, options, split)
    elif wrapped := [value for value in document.values() if _is_wrapper(value, options)]:
        for value in wrapped:
            _parse_object(labels, value, options)
    else:
        _parse_mapping(labels, document, options)


def _is_record_list(value: object, options: LabelOptions) -> bool:
    return isinstance(value, list) and bool(value) and _is_record(value[0], options)


def _is_split_section(key: str, value: object) -> bool:
    is_mapping = isinstance(value, dict) and not _has_caption_key(value, LabelOptions())
    return is_mapping and normalize_split_name(key) in STANDARD_SPLITS


def _is_wrapper(value: object, options: LabelOptions) -> bool:
    """Return True for an object that only contains the records, such as the value of `data` in an API response."""
    return (
        isinstance(value, dict)
        and not _has_caption_key(value, LabelOptions())
        and any(_is_record_list(item, options) for item in value.values())
    )


def _parse_mapping(labels: Labels, mapping: Record, options: LabelOptions, split: str = "") -> None:
    """Parse `{id: captions}`, where the value is a caption, a list of them, or an object that holds them."""
    if any(isinstance(value, dict) and {"timestamps", "sentences"} <= value.keys() for value in mapping.values()):
        _parse_activitynet(labels, mapping, options, split or _get_split_from_file_name(labels))
        return
    records = []
    for key, value in mapping.items():
        fields = value if isinstance(value, dict) else {"caption": value}
        # An object that names its own file is keyed by something else, such as a row number.
        has_file = any(normalize_column_name(name) in _EXPLICIT_FILE_KEYS for name in fields)
        records.append(fields if has_file else {"file": key} | fields)
    _add_records(labels, records, options, split)


def _parse_activitynet(labels: Labels, videos: Record, options: LabelOptions, split: str) -> None:
    """Parse `{id: {"timestamps": [[start, end], ...], "sentences": [...]}}`."""
    empty_ranges = []
    for video_id, video in videos.items():
        timestamps, sentences = video["timestamps"], video["sentences"]
        if len(timestamps) != len(sentences) or any(len(times) != 2 for times in timestamps):
            raise ParseError(f'{video_id} must have one [start, end] in "timestamps" for each of its "sentences"')
        for times, sentence in zip(timestamps, sentences, strict=True):
            start, end = (0.0 if time.startswith("-") else parse_time(time) for time in times)
            if options.ignore_times:
                labels.add_captions(video_id, _get_captions(sentence), split)
            elif start < end:
                labels.add_captions(create_clip(video_id, start, end), _get_captions(sentence), split)
            else:
                empty_ranges.append(f"{video_id} [{start:g}, {end:g}]")
    if empty_ranges:
        log.warning(
            "%s: skipping %d captions whose end is not after their start: %s",
            labels.path,
            len(empty_ranges),
            format_name_list(empty_ranges),
        )


def _parse_msrvtt(labels: Labels, sections: Record) -> None:
    """Ignore `start time` and `end time`, which refer to the video that each clip was cut from."""
    splits = {video["videoid"]: video.get("split") for video in map(_normalize_keys, sections["videos"])}
    for sentence in map(_normalize_keys, sections["sentences"]):
        labels.add_captions(sentence["videoid"], _get_captions(sentence["caption"]), splits.get(sentence["videoid"]))


def _parse_coco(labels: Labels, sections: Record) -> None:
    split = match[1] if (match := re.search(r"(train|val|test)\d{4}", labels.path.name)) else None
    files = {image["id"]: image.get("filename") or image["id"] for image in map(_normalize_keys, sections["images"])}
    for annotation in map(_normalize_keys, sections["annotations"]):
        file_id = files.get(annotation["imageid"]) or annotation["imageid"]
        labels.add_captions(file_id, _get_captions(annotation["caption"]), split)


def _add_records(labels: Labels, records: list[Any], options: LabelOptions, split: str = "") -> None:
    """Add records as the rows of a table. Records with the same keys share a layout."""
    rows = [(number, row) for number, record in enumerate(records, start=1) for row in _expand_segments(record)]
    samples: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for _, row in rows:
        if len(sample := samples[tuple(row)]) < SAMPLE_SIZE:
            sample.append(list(map(_format_value, row.values())))
    layouts: dict[tuple[str, ...], Layout] = {}
    caption_kinds: set[str] = set()
    for number, row in rows:
        keys, values = tuple(row), list(row.values())
        if keys not in layouts and not _has_caption_key(keys, options):
            raise ParseError(f'record {number} has no "caption"; choose its key with --caption-column')
        if keys not in layouts and not _has_file_key(keys, options):
            raise ParseError(f'record {number} has no "id" or "path"; choose its key with --file-column')
        try:
            if keys not in layouts:
                layouts[keys] = resolve_layout(create_columns(list(keys), samples[keys]), options, labels.path)
                caption_kinds.add(get_caption_kind(normalize_column_name(keys[layouts[keys].captions[0]])) or "")
                if len(caption_kinds) > 1 and not options.caption_columns:
                    raise ParseError(
                        f"the records differ in their caption key ({', '.join(sorted(caption_kinds))}); "
                        "give them all the same key"
                    )
            layout = layouts[keys]
            if not isinstance(values[layout.file], str):
                raise ParseError(f"{keys[layout.file]!r} must be a string or a number, got {values[layout.file]!r:.40}")
            captions = [caption for index in layout.captions for caption in _get_captions(values[index])]
            if not layout.is_verbatim:
                captions = [text for caption in captions for text in split_string(caption, options.caption_separator)]
            add_record(labels, layout, list(map(_format_value, values)), captions, split)
        except ParseError as error:
            error.location = f"record {number}"
            raise


def _expand_segments(record: Record) -> list[Record]:
    """Replace a record whose captions are objects with their own times by one record for each caption."""
    _check_object(record)
    for key, value in record.items():
        if isinstance(value, list) and any(map(_is_timed_caption, value)):
            # The parent's duration is that of the file, and a segment's id is only its number.
            parent = {name: item for name, item in record.items() if name not in (key, "duration")}
            if any(normalize_column_name(name) == "caption" for name in parent):
                continue
            children = [item if isinstance(item, dict) else {"caption": item} for item in value]
            return [parent | {name: item for name, item in child.items() if name != "id"} for child in children]
    return [record]


def _is_timed_caption(value: object) -> bool:
    return isinstance(value, dict) and any(
        name.startswith(("start", "begin", "segment", "timestamp")) for name in map(normalize_column_name, value)
    )


def _format_value(value: Any) -> str:
    """Convert a value to the text of a table cell: a range for two numbers, the first item for any other list."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        if len(value) == 2 and all(isinstance(item, _Number) for item in value):
            return f"[{value[0]}, {value[1]}]"
        return _format_value(value[0]) if value else ""
    return _format_value(_get_caption_field(value)) if isinstance(value, dict) else ""


def _get_caption_field(record: Record) -> Any:
    return next((record[key] for key in ("raw", "caption", "sentence", "text") if key in record), False)


def _get_captions(value: Any) -> list[str]:
    """Return the captions in a string, an object such as Karpathy's `{"raw": ...}`, or a list of either."""
    captions = []
    for item in _wrap_in_list(value):
        caption = _get_caption_field(item) if isinstance(item, dict) else item
        if type(caption) is str:
            captions.append(caption)
        elif caption is not None:
            raise TypeError(f"a caption must be a string, got {str(item)[:40]}")
    return captions
