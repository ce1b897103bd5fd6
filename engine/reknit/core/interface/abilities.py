"""What an upstream can do. The core asks this, and never which upstream it has."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Abilities:
    waits_for_results: bool  # an attempt outlives its request while the host runs tools
    keeps_conversation: bool  # it remembers the history under an id, and offers checkpoints to go on from
    always_streams: bool  # even for a host that asked for no stream
    speaks_dialect: bool  # it is sent the host's own request, and its headers mean something to the host


ONE_EXCHANGE = Abilities(waits_for_results=False, keeps_conversation=False, always_streams=False, speaks_dialect=True)
RUN = Abilities(waits_for_results=True, keeps_conversation=True, always_streams=True, speaks_dialect=False)
BY_KIND = {"sse": ONE_EXCHANGE, "cursor": RUN}
