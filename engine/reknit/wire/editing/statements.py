"""Takes an error apart into what it says: about which names, and with what advice. It knows no request."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from reknit.policy.match import compile_pattern, split_at, without
from reknit.policy.settings import Cues, Settings

_MOST_STATEMENTS, _MOST_WRAPPINGS, _LONGEST = 60, 4, 20_000
_STEP = r"[\w$@*-]+"
_PATH = re.compile(
    rf"""(?<![\w/.-])(?:[A-Za-z_$*][\w$@*-]*(?:\.?\[['"]?[\w$-]*['"]?\]|\.{_STEP}| -> {_STEP})+|#?(?:/{_STEP})+)"""
    r"""|\((?:'[^']*'|\d+)(?:, (?:'[^']*'|\d+))+\)"""
)
_WORD = re.compile(r"[A-Za-z$_][\w$-]*")
_QUOTED = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]+)['"`’”]""")  # noqa: RUF001
_LISTED = re.compile(r"[:\[(]\s*([\w$-]+(?:, ?[\w$-]+)*)\s*(?=$|[.,;>\])(]|\n)")
_LIKE_CODE = re.compile(r"[_$\d]|[a-z][A-Z]")
_NUMBER = re.compile(r"(?<![\w.-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w-]|\.\d)")
_PATTERN = re.compile(r"""\^\[[^\s'"`]+\$""")


@dataclass(frozen=True)
class Statement:
    text: str
    pointers: tuple[tuple[str, ...], ...]  # the paths that it gives in a field of their own, such as `param`
    codes: str  # its type, code and the like, which name no part of the request
    cues: Cues

    def says(self, cue: str) -> bool:
        return compile_pattern(cue)(f"{self.text}\n{self.codes}")

    @cached_property
    def _halves(self) -> tuple[str, str]:
        return split_at(self.cues.advice, without(self.cues.noise, self.text))

    @property
    def subject(self) -> str:
        """What is wrong, without what would be right."""
        return self._halves[0]

    @property
    def advice(self) -> str:
        return self._halves[1]

    @property
    def numbers(self) -> list[int | float]:
        plain = _PATH.sub(" ", _PATTERN.sub(" ", " ".join(self._halves)))
        found = (each.replace(",", "") for each in _NUMBER.findall(plain) if len(each) < 16)
        return [float(each) if "." in each else int(each) for each in found]

    @property
    def pattern(self) -> str | None:
        return next(iter(_PATTERN.findall(self.text)), None)


def statements_in(error: Any, settings: Settings, own_words: Callable[[str], str]) -> list[Statement]:
    """`own_words` takes out of a text what it quotes of the request."""
    found = islice(_statements(error, settings, _MOST_WRAPPINGS), _MOST_STATEMENTS)
    return [replace(each, text=own_words(each.text)) for each in found]


def paths_in(text: str) -> list[tuple[str, ...]]:
    return [_steps(each) for each in _PATH.findall(text)]


def names_in(text: str) -> list[str]:
    """The words that are set apart as names: quoted, listed, or spelt as code is."""
    text = _PATH.sub(lambda path: " " if "[" in path[0] or "/" in path[0] else path[0], text)
    listed = (name.strip() for names in _LISTED.findall(text) for name in names.split(","))
    marked = {*_QUOTED.findall(text), *listed, *filter(_LIKE_CODE.search, words_in(text))}
    return sorted(marked, key=text.index)


def words_in(text: str) -> list[str]:
    return _WORD.findall(_PATH.sub(" ", text))


def _steps(path: Any) -> tuple[str, ...]:
    return tuple(map(str, path)) if isinstance(path, list | tuple) else tuple(re.findall(r"[\w$@][\w$@-]*", path))


def _statements(error: Any, settings: Settings, wrappings: int) -> Iterator[Statement]:
    """Each object of the error makes its own, and so does each line of a text that is not indented."""
    mending, waiting = settings.mending, [error if isinstance(error, dict) else {"message": error}]
    while waiting:
        fields = {name: value for name, value in waiting.pop().items() if name not in settings.reading.echoes}
        given = (fields.pop(name, None) for name in mending.pointers)
        pointers = tuple(_steps(each) for each in given if each and isinstance(each, str | list | tuple))
        values = [each for value in fields.values() for each in (value if isinstance(value, list) else [value])]
        waiting += reversed([each for each in values if isinstance(each, dict)])
        texts = [each[:_LONGEST] for each in values if isinstance(each, str)]
        codes, lines = " ".join(text for text in texts if " " not in text), []
        for text in (text for text in texts if " " in text):
            words, wrapped = _unwrapped(text) if wrappings else (text, None)
            lines += re.split(r"\n(?=\S)", words)
            yield from _statements(wrapped, settings, wrappings - 1) if wrapped else ()
        yield from (Statement(line, pointers, codes, mending.cues) for line in lines or [""] * bool(pointers))


def _unwrapped(text: str) -> tuple[str, Any]:
    """A gateway puts the provider's error in its own message, as JSON or as Python prints it."""
    if not (opening := re.search(r"""(\[\s*)?\{\s*['"]""", text)):
        return text, None
    before, rest = text[: opening.start()], text[opening.start() :]
    try:
        return before, json.JSONDecoder().raw_decode(rest)[0]
    except (ValueError, RecursionError):
        try:
            return before, ast.literal_eval(rest[: rest.rfind("]" if opening[1] else "}") + 1])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text, None
