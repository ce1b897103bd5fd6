"""The keys and words that say nothing about a user, as public.yaml lists them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ruamel.yaml import YAML

from reknit.wire.dialects import DIALECTS

_VERSION = re.compile(r"[a-z]?\d{1,3}[a-z]?|\dx\d{1,2}b|[012]\d{3}|20\d{6}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?:s|es|ed|ing|ly|'s|n't)$")


@dataclass(frozen=True)
class Public:
    ids: frozenset[str]
    tags: frozenset[str]
    numbers: frozenset[str]
    free_form: frozenset[str]
    other_keys: frozenset[str]
    holds_tools: frozenset[str]
    holds_fragments: frozenset[str]
    answer_roles: frozenset[str]
    error_sentences: frozenset[str]
    error_names: frozenset[str]
    other_error_keys: frozenset[str]
    words: frozenset[str]

    def with_dialects(self) -> "Public":
        whole = self
        for name, listed in (each for dialect in DIALECTS.values() for each in dialect.public_keys.items()):
            whole = replace(whole, **{name: getattr(whole, name).union(listed.split())})
        return whole

    @cached_property
    def keys(self) -> frozenset[str]:
        return self.ids | self.tags | self.numbers | self.free_form | self.other_keys


_LISTS = YAML(typ="safe").load(Path(__file__).with_name("public.yaml"))
PUBLIC = Public(**{name: frozenset(listed.split()) for name, listed in _LISTS.items()})


def is_public_word(text: str) -> bool:
    """`limit` is listed, and so `limits`, `Limited` and `rateLimit` count too."""
    return all(_is_listed(word.lower()) for word in _HUMP.split(text))


def is_version(text: str) -> bool:
    """A number or a date, as models' names have them."""
    return _VERSION.fullmatch(text.lower()) is not None


def _is_listed(word: str) -> bool:
    stem = _ENDING.sub("", word)
    return word in PUBLIC.words or (len(stem) > 1 and stem != word and not PUBLIC.words.isdisjoint([stem, f"{stem}e"]))
