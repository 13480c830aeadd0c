"""The OpenVINO runtime that all compiled models share."""

from functools import cache

import openvino as ov


@cache
def get_core() -> ov.Core:
    return ov.Core()
