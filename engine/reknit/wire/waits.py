"""Reads a wait in any of the forms in which providers state one."""

import re
from datetime import datetime
from email.utils import parsedate_to_datetime

from reknit.policy.settings import StatedWait

_NUMBER = r"\d{1,15}(?:\.\d+)?"
_AMOUNT = rf"({_NUMBER}) ?(ms|milli|[smhd])[a-z]*[ ,]*"
_MILLISECONDS = {"ms": 1, "milli": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_UNIX_SECONDS, _UNIX_MILLISECONDS = 10**9, 10**12  # no wait is this long, and no reset was that long ago


def wait_in(text: str, stated: StatedWait, now: int) -> int:
    """In milliseconds. Zero or less if the text states none, or a time that has passed."""
    if re.fullmatch(_NUMBER, text):
        number = float(text)
        if number >= _UNIX_SECONDS:
            return round(number if number >= _UNIX_MILLISECONDS else number * 1000) - now
        return round(number * _MILLISECONDS[stated.unit])
    if re.fullmatch(rf"(?:{_AMOUNT})+", text[:80].lower()):
        return round(sum(float(number) * _MILLISECONDS[unit] for number, unit in re.findall(_AMOUNT, text.lower())))
    return (moment_in(text, stated.zone) or now) - now


def moment_in(text: str, zone: str = "+00:00") -> int | None:
    """An HTTP or ISO date, as Unix milliseconds."""
    try:
        is_iso = text[:4].isdecimal()
        moment = datetime.fromisoformat(text.replace(" at ", " ")) if is_iso else parsedate_to_datetime(text)
        return round(moment.replace(tzinfo=moment.tzinfo or datetime.strptime(zone, "%z").tzinfo).timestamp() * 1000)
    except (ValueError, OverflowError):
        return None
