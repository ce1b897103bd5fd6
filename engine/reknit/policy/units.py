"""Durations (milliseconds) and sizes (bytes), as people write them."""

import re

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_BYTES = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}

DURATION_PATTERN = r"^([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|s|m|h|d)$"
SIZE_PATTERN = r"^([0-9]{1,12}(?:\.[0-9]+)?) ?(B|KB|MB|GB)$"


def parse_duration(value: object) -> int:
    if type(value) is int and value == 0:
        return 0
    if found := re.match(DURATION_PATTERN, str(value)):
        return round(float(found[1]) * _MILLISECONDS[found[2]])
    raise ValueError("expected a duration with its unit, such as `250ms`, `30s` or `10m`")


def parse_size(value: object) -> int:
    if found := re.match(SIZE_PATTERN, str(value)):
        return round(float(found[1]) * _BYTES[found[2]])
    raise ValueError("expected a size with its unit, such as `512KB` or `32MB`")


def show_duration(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds}ms"
    if milliseconds < 120_000:
        return f"{round(milliseconds / 1000, 1):g}s"
    if milliseconds < 7_200_000:
        return f"{round(milliseconds / 60_000, 1):g}m"
    return f"{round(milliseconds / 3_600_000, 1):g}h"
