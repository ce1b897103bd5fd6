"""Drive Reknit's engine by hand: a scripted upstream fails twice, and the default policy recovers."""

from collections import deque

from reknit import (
    Close,
    Complete,
    Connected,
    Decision,
    Deliver,
    Ended,
    Fail,
    Failure,
    Finishing,
    Item,
    Machine,
    Open,
    Piece,
    Request,
    Tick,
    load_policy,
)

Event = Request | Connected | Piece | Finishing | Ended | Tick

# What the upstream does on each attempt. A real driver would read these from a socket.
ATTEMPTS: list[list[Event]] = [
    [Connected(503), Ended("error", Failure("The server is overloaded", status=503))],
    [Connected(200), Ended("eof")],
    [Connected(200), Piece("text", "Hello"), Finishing("stop"), Ended("finished")],
]


def main() -> None:
    machine = Machine(load_policy("default", settings=["backoff.jitter=0"]))
    events: deque[Event] = deque([Request(history=[Item("user", "Say hello")], seed="example", model="any")])
    now = 0

    def say(text: str) -> None:
        print(f"{now:>6} ms  {text}")

    while True:
        if not events:
            assert machine.wake_at is not None  # every wait has a deadline
            now = machine.wake_at  # a real driver would sleep until then
            events.append(Tick())
        for output in machine.handle(now, events.popleft()):
            match output:
                case Open():
                    say(f"attempt {output.attempt}: {output.mode}")
                    events.extend(ATTEMPTS[output.attempt - 1])
                case Close():
                    events.clear()
                case Decision(section="classify" | "recover"):
                    say(f"{output.section}: {output.result}, by {output.rule}")
                case Deliver():
                    say("text: " + "".join(piece.text for piece in output.pieces))
                case Complete():
                    say(f"complete: {output.finish}")
                    return
                case Fail():
                    say(f"failed: {output.message}")
                    return


if __name__ == "__main__":
    main()
