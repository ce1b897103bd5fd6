"""Waits and reset times, in the forms in which providers state them."""

import pytest

from reknit.policy.load import policy_from_text
from support import play

NOW = 1_800_000_000  # the time of the Date header
DATE = {"date": "Fri, 15 Jan 2027 08:00:00 GMT"}


def stated(status=429, message="", headers=None, profile="default", **fields):
    error = {"status": status, "headers": DATE | (headers or {}), "body": {"error": {"message": message, **fields}}}
    played = play([{"error": error}], profile=profile, turns=[{"retries": 0, "leave_after": "1ms"}])
    wait = played.decided("classify")[0].facts.get("retry_after")
    return wait and wait / 1000


def spent(limit, reset, prefix="x-ratelimit"):
    return {f"{prefix}-remaining-{limit}": "0", f"{prefix}-reset-{limit}": reset}


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        ({"message": "Please try again in 450ms."}, 0.45),
        ({"message": "Please try again in 9m38.016s. Need more tokens?"}, 578.016),
        ({"message": "Please retry after 2 seconds."}, 2),
        ({"message": "Please wait 1 minute before retrying."}, 60),
        ({"message": "5-hour usage limit reached. Resets in 4hr 12min"}, 15_120),
        ({"message": "Your quota will reset after 25h20m26s."}, 91_226),
        ({"message": "Your limit will reset at 2027-01-15 12:00:00"}, 14_400),
        ({"message": "Your limit will reset at 2027-01-15 17:00:00", "code": "1308"}, 3600),
        ({"message": "usage limit reached, resets at 2027-01-15T17:00:00+08:00 (2056)"}, 3600),
        ({"message": "You will regain access on 2027-01-16 at 00:00 UTC."}, 57_600),
        ({"resets_in_seconds": 9000}, 9000),
        ({"resets_at": NOW + 9000}, 9000),
        ({"metadata": {"headers": {"X-RateLimit-Reset": f"{NOW + 30}000"}}}, 30),
        ({"headers": spent("tokens", "6m0s")}, 360),
        ({"headers": spent("requests", "1.5")}, 1.5),
        (
            {
                "headers": {"x-ratelimit-remaining-requests": "9", "x-ratelimit-reset-requests": "1h"}
                | spent("tokens", "2s")
            },
            2,
        ),
        ({"headers": {"x-ratelimit-reset": str(NOW + 18)}}, 18),
        (
            {
                "headers": {
                    "anthropic-ratelimit-tokens-remaining": "0",
                    "anthropic-ratelimit-tokens-reset": "2027-01-15T08:00:20Z",
                }
            },
            20,
        ),
        (
            {
                "headers": {
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": str(NOW + 7200),
                }
            },
            7200,
        ),
    ],
    ids=str,
)
def test_a_stated_wait_is_read(error, seconds):
    assert stated(**error) == seconds


@pytest.mark.parametrize(
    "error",
    [
        {"resets_at": NOW - 60},
        {"resets_at": NOW * 10**9},
        {"resets_in_seconds": -5},
        {"resets_in_seconds": "soon"},
        {"resets_in_seconds": 1e308},
        {"message": "Your limit will reset at 9999-12-31 23:59:59"},
        {"message": "Your limit will reset at 2027-13-45 99:00:00"},
        {"message": "Please wait 3 more messages"},
        {"headers": {"retry-after": "99999999"}},
        {"headers": {"x-ratelimit-remaining-tokens": "5843", "x-ratelimit-reset-tokens": "1.57s"}},
        {"status": 500, "headers": spent("tokens", "50s")},
        {"details": [{"violations": [{"quotaId": "GenerateRequestsPerDay"}]}, {"retryDelay": "36s"}]},
    ],
    ids=str,
)
def test_a_wait_that_is_absurd_past_or_about_another_limit_is_ignored(error):
    assert stated(**error) is None


def test_a_policy_that_extends_nothing_still_reads_stated_waits():
    alone = policy_from_text("schema: reknit/v1", "old.yaml")
    assert stated(message="Please retry after 2 seconds.", profile=alone) == 2
    assert stated(headers={"retry-after": "7"}, profile=alone) == 7


def test_a_reset_time_inside_a_stream_is_counted_from_now():
    event = 'data: {"error": {"message": "Spent", "resets_at": "1970-01-01T01:00:00Z"}}\n\n'
    played = play([{"wait": "5m"}, {"raw": event}], turns=[{"retries": 0}])
    assert played.decided("classify")[0].facts["retry_after"] == 55 * 60_000
