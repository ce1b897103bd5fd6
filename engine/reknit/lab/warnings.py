"""What is valid in a policy, but most likely a mistake."""

from collections.abc import Iterator

from reknit.lab.verify.logic import atoms_of
from reknit.policy.compiled import Policy
from reknit.policy.diagnostics import Diagnostic, Span
from reknit.policy.load import load_policy
from reknit.policy.names import defined_names

_HOLD_A_CLASS = ("class", "route.back")


def warnings_for(policy: Policy) -> Iterator[Diagnostic]:
    if not policy.document.recover:
        message, file = "it has no `recover` rules, so nothing is retried", Span(policy.tree.fields["schema"].span.file)
        yield Diagnostic("no-recovery", message, file, "`extends: default` inherits some", "warning")
    yield from _misspelt_classes(policy)


def _misspelt_classes(policy: Policy) -> Iterator[Diagnostic]:
    """Any name makes a new class, and its faults then pass all the rules that were meant for them."""
    tests = [atom for atom in atoms_of(policy) if atom.fact in _HOLD_A_CLASS and (atom.named or atom.opaque)]
    known = [*(str(atom.named) for atom in tests if atom.named), *defined_names(load_policy().tree)["class"]]
    for rule in policy.tree.rules("watch") + policy.tree.rules("classify"):
        name = rule.text("class") or ""
        if name in known or any(atom.test.failing_clause({atom.fact: name}) is None for atom in tests):
            continue
        if meant := next((other for other in known if _is_one_slip(name.lower(), other.lower())), None):
            message, span = f"no rule reads the class `{name}`", rule.fields["class"].span
            yield Diagnostic("unread-class", message, span, f"did you mean `{meant}`?", "warning")


def _is_one_slip(one: str, other: str) -> bool:
    """A character that is added, left out or changed, or two that are swapped."""
    while one and one[0] == other[:1]:
        one, other = one[1:], other[1:]
    return one[1:] in (other, other[1:]) or one == other[1:] or one[1::-1] + one[2:] == other
