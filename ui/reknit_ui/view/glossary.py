"""What Reknit's own words mean, and what a policy says that its classes mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from reknit.basics.plaintext import one_line
from reknit.policy.compiled import Policy
from reknit.policy.load import shipped_policy

# Each word, by the pattern of its forms.
_WORDS = {
    r"remint\w*": ("remint", "The thread gets a new conversation id, since Cursor can no longer use the old one."),
    r"checkpoints?": ("checkpoint", "Cursor's saved state of a conversation, from which a new attempt can go on."),
    r"barriers?": ("barrier", "A mark that something has happened which must not happen twice. It forbids retries."),
    r"guards?": ("guard", "A rule that forbids some actions, whatever is left of the budgets."),
    r"veto\w*": ("veto", "The rule matched, but its action was unsafe, forbidden, useless or out of budget."),
    r"budgets?": ("budget", "How many retries of one kind may be made."),
    r"back(?:ing |-)?off": ("back-off", "The wait before the next attempt. It grows with each fault."),
    r"amend\w*": ("amend", "Send the request again, with a change to what the upstream refused."),
    r"rebuil[dt]": ("rebuild", "Start a new Cursor conversation from the history that the host sent."),
    r"fail(?:over|back)": ("failover", "Move the turn to the route's next upstream. A failback returns."),
    r"host_retry|host (?:to )?retr\w+": ("host retry", "The host, which is your agent, gets an error that it retries."),
    r"isolated": ("isolated", "A helper request, such as one for a title, which is kept apart from its thread."),
    r"muted": ("muted", "The upstream no longer wants this call's result."),
    r"(?:the|held) Run": ("Run", "One open exchange with Cursor. It is held while the host runs tools."),
    r"linger": ("linger", "The short wait, after a finished answer, for the upstream's last frames."),
}


@dataclass(frozen=True)
class Term:
    word: str
    meaning: str


def terms_in(texts: Iterable[str], policy: Policy, classes: Iterable[str] = ()) -> list[Term]:
    """The classes, and then each word of the glossary that the texts use."""
    text = "\n".join(texts)
    explained = [Term(name, one_line(_meaning(name, policy), 400)) for name in dict.fromkeys(classes)]
    used = [Term(*entry) for forms, entry in _WORDS.items() if re.search(rf"(?<![\w-])(?:{forms})(?![\w-])", text)]
    return [term for term in (*explained, *used) if term.meaning]


def _meaning(name: str, policy: Policy) -> str:
    """An older recording's policy explains no class, and an author may have given only a rule's reason."""
    reasons = [rule.why for rule in policy.document.watch if rule.class_ == name]
    reasons += [rule.why for rule in policy.document.classify if rule.class_ == name]
    stated = policy.document.classes.get(name) or shipped_policy("default").document.classes.get(name)
    return stated or next(filter(None, reasons), "")
