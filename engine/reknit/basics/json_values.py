"""Tells JSON that is too costly to parse: three bytes of `[],` become sixty in memory."""

MAX_VALUES = 4_000_000
TOO_MANY = f"more than {MAX_VALUES:,} JSON values"
_SLICE = 1 << 18
_UNCOUNTED = bytes(set(range(256)) - set(b'"[{,'))


def has_too_many_values(data: bytes | str) -> bool:
    """Counts the commas and opening brackets outside strings, in little memory and without parsing."""
    if len(data) <= MAX_VALUES:
        return False
    if isinstance(data, str):
        data = data.encode(errors="replace")
    if data.count(b",") + data.count(b"[") + data.count(b"{") <= MAX_VALUES:
        return False
    if b"\0" in data:
        return True  # UTF-16 or UTF-32, whose strings cannot be found this way
    count, is_in_string, escape = 0, False, b""
    for at in range(0, len(data), _SLICE):
        text = (escape + data[at : at + _SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.translate(None, _UNCOUNTED).split(b'"')
        if (count := count + sum(map(len, parts[is_in_string::2]))) > MAX_VALUES:
            return True
        is_in_string ^= len(parts) % 2 == 0
    return False
