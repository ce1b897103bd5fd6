"""Takes apart what `curl -i` and `curl -v` print: status lines, headers, remarks and bodies."""

import re
from collections.abc import Iterator

from reknit.transcript.importers.exchanges import Exchange

# A body need not end its last line, so what curl prints next may be on that line. No line of JSON ends as these do.
_STATUS = rb"HTTP/[\d.]+ (\d{3})([ \w'-]*)(?:\n|\Z)"
_REMARK = re.compile(
    rb"(?m)^(?:[*>](?: .*)?|Note: .*|[{}] \[\d+ bytes data\])$\n?"
    rb'|(?:\* (?:Connection #|Closing |closing |Leftovers )|curl: \(\d+\) )[^"\n]*$'
)
_METER = re.compile(  # of progress
    rb" {0,2}% Total +% Received.*\n+.*Speed\n|(?m:^)[ \d.kMG]{30,50}(?: +[-\d]+:[-\d]{2}:[-\d]{2}){3} +[\d.]+[kMG]?"
)
_HEADER = re.compile(rb"\n*(?!(?:data|event):)([\w-]+):[ \t]*(.*)\n?")
_VERBOSE_HEADER = re.compile(rb"(?m)^<(?: ([\w-]+):[ \t]*(.*)| ?)$\n?")
_REQUEST = re.compile(rb"(?m)^> ([A-Z]+) (\S+) HTTP/")
_ECHO = re.compile(rb"(?m)(< (.+)\n)\2\n")  # with both flags, each header comes twice


def printed_responses(text: bytes) -> Iterator[Exchange]:
    """What comes before the first status line, or without one, is taken to have had the status 200."""
    text = _METER.sub(b"", text)
    is_verbose = re.search(b"< " + _STATUS, text) is not None
    before, *rest = re.split(b"< " + _STATUS, _ECHO.sub(rb"\1", text)) if is_verbose else re.split(_STATUS, text)
    if not is_verbose and before.strip():
        yield Exchange(_REMARK.sub(b"", before))
    method, url = b"POST", b""
    for status, reason, printed in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        method, url = [(method, url), *_REQUEST.findall(before)][-1]
        before = printed
        if int(status) >= 200 and method != b"CONNECT" and b"connection established" not in reason.lower():
            headers, body = _headers_and_body(_REMARK.sub(b"", printed), is_verbose=is_verbose)
            yield Exchange(body, int(status), _text(url), response_headers=headers, method=_text(method))


def _headers_and_body(printed: bytes, *, is_verbose: bool) -> tuple[dict[str, str], bytes]:
    if is_verbose:
        pairs, body = _VERBOSE_HEADER.findall(printed), _VERBOSE_HEADER.sub(b"", printed)
    else:
        pairs, at = [], 0
        while header := _HEADER.match(printed, at):
            pairs.append(header.groups())
            at = header.end()
        body = printed[at:]
    return {_text(name).lower(): _text(value).strip() for name, value in pairs if name}, body.lstrip()


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
