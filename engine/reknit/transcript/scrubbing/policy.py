"""The policy, as a scrubbed recording's first line holds it."""

import re
from collections.abc import Iterable
from functools import cache

from reknit.basics.json_paths import strings_in
from reknit.basics.jsonio import Json, at_path
from reknit.policy.compiled import Policy
from reknit.policy.load import is_shipped, load_policy, profile_names, recorded_policy
from reknit.transcript.scrubbing.words import POLICY, Words

_AMOUNT = re.compile(r"[\d.]+(m?s|[mhd]|[KMG]?B)?")
_DIGEST = re.compile("[0-9a-f]{16}")
_LINE_NUMBERS = re.compile(r"(:\d+)*\Z")


def masked_policy(policy: Policy, words: Words) -> Policy:
    """Its rules stay, since a replay needs them. What decides nothing goes, unless Reknit ships it."""
    resolved = policy.tree.without("extends").without("environment").plain()
    rules = [rule for section in policy.sections for rule in at_path(resolved, section) or ()]
    for part in (resolved, *rules):
        _drop_unshipped(part, ["why", "description"])
    tables = resolved["cursor"].get("headers"), resolved["identity"].get("project"), resolved.get("classes")
    for table in filter(None, tables):
        _drop_unshipped(table, list(table))
    keep_own_texts(resolved | {"name": "default"}, words)
    resolved["name"] = policy.name if is_shipped(policy.name) else "custom"

    sources = {section: list(map(_source, places)) for section, places in policy.sources().items()}
    masked = recorded_policy(resolved, sources)
    if resolved == policy.resolved and _DIGEST.fullmatch(policy.digest):
        masked.digest = policy.digest
    return masked


def keep_own_texts(part: Json, words: Words) -> None:
    """Lists the texts in a part of a policy that no shipped profile has."""
    for text in strings_in(part):
        if text not in _shipped() and not _AMOUNT.fullmatch(text):
            words.keep(POLICY, text)


def _drop_unshipped(table: Json, names: Iterable[str]) -> None:
    for name in names:
        if name in table and not _shipped().issuperset(strings_in({name: table[name]})):
            del table[name]


def _source(place: str) -> str:
    file = _LINE_NUMBERS.sub("", place)
    return place if file in _shipped() else "custom.yaml" + place.removeprefix(file)


@cache
def _shipped() -> frozenset[str]:
    """Every text in the shipped profiles, and the names of their files."""
    profiles = [load_policy(name) for name in profile_names()]
    files = (place.partition(":")[0] for each in profiles for place in strings_in(each.sources()))
    return frozenset([*strings_in([each.resolved for each in profiles]), *files])
