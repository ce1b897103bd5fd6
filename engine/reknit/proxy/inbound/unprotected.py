"""Tells the user of model requests that no policy covers."""

import logging

from reknit.basics.plaintext import one_line
from reknit.proxy.inbound.model_names import is_at_a_models_url, models_named
from reknit.proxy.inbound.refusals import Refuse
from reknit.proxy.inbound.upload import Upload
from reknit.proxy.upstream.forwarding import Origin
from reknit.transcript.secrets import Secrets

_MAX_PATHS = 100
_log = logging.getLogger("reknit")


class Unprotected:
    def __init__(self) -> None:
        self._told: set[str] = set()

    def note(self, upload: Upload, origin: Origin) -> None:
        """For a request that has passed through."""
        path = origin.address.path
        if origin.address.method != "POST" or path in self._told or len(self._told) >= _MAX_PATHS:
            return
        try:
            if not (is_at_a_models_url(upload) or models_named(upload)):
                return
        except Refuse:
            return  # it cannot be read, which is for the upstream to say
        self._told.add(path)
        shown = one_line(Secrets(origin.secrets()).mask_text(path))
        fields = {"event": "unprotected", "path": shown}
        _log.warning("POST %s names a model, and passes through with no recovery", shown, extra={"fields": fields})
