"""What it means for a run through Reknit to be worse than the same run with no proxy."""

import re
from collections import Counter

from model import ANSWER, CAUSE

MARGIN = 5  # seconds; the default profile spends minutes on a fault that it takes for a passing one
RESET_TIME = r"(?i)(resets|try again at).*\d\s?[ap]m"
WORTH_SHOWING = {"the answer": ANSWER, "the provider's words": CAUSE, "when the limit resets": RESET_TIME}
VARYING_HEADERS = re.compile(r"id$|session|thread|metadata|affinity|date|sha256|invocation|length|websocket-key")
PER_CONNECTION = ("connection", "accept-encoding")  # Reknit asks for a plain answer, so that no token is held back
WARM_UP = "HEAD api.anthropic.com/api/hello"  # Claude Code opens a connection ahead of time, unless it has a proxy


def shows(ending, pattern):
    """Reknit's own closing line does not make up for what the agent fails to show."""
    return bool(re.search(pattern, re.sub(r"(?m)^reknit: .*", "", ending.output)))


def finished(ending):
    """Some agents exit with 0 on half an answer, which is no success to live up to."""
    return ending.exit_code == 0 and shows(ending, ANSWER)


def harms(direct, reknit):
    if reknit.interrupted and not direct.interrupted:  # the user ended only one of them
        return
    if finished(direct) and reknit.exit_code != 0:
        yield "it fails, where the agent alone finishes"
    if direct.exit_code and reknit.exit_code == 0 and not finished(reknit):
        yield "it exits with 0 and no answer, where the agent alone reports a failure"
    if direct.exit_code is not None and reknit.exit_code is None:
        yield "it goes on, where the agent alone ends"

    alone, through = Counter(direct.tool_runs), Counter(reknit.tool_runs)
    if any(runs > max(alone[tool], 1) for tool, runs in through.items()):
        yield "a tool runs again"
    if finished(direct) and alone.keys() - through.keys():
        yield "a tool does not run"

    for what, pattern in WORTH_SHOWING.items():
        if shows(direct, pattern) and not shows(reknit, pattern) and not finished(reknit):
            yield f"it does not show {what}"

    if direct.exit_code and not finished(reknit) and reknit.seconds > direct.seconds + MARGIN:
        yield "it takes longer to fail"


def asked(trial):
    """All that any host was asked, however often."""
    visits = trial.network.visits
    return {f"{each.headers[':method']} {each.headers['host']}{each.path}" for each in visits} - {WARM_UP}


def form_of(request):
    """A model call without what differs from run to run: ids, dates and the scratch folder's name."""
    passed_on = {name: value for name, value in request.headers.items() if name not in PER_CONNECTION}
    headers = {name: bool(VARYING_HEADERS.search(name)) or value for name, value in passed_on.items()}
    body = request.json.get("request", request.json)
    return headers | {
        "authorization": request.headers.get("authorization", "").partition("Signature=")[0],
        "fields": sorted(body),
        "model": request.json.get("model"),
        "tools": [each.get("name") or each.get("type") for each in body.get("tools", ())],
        "cache marks": re.findall(rb'"cache_control": ?{.*?}', request.body),
    }
