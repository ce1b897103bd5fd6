"""Where a request names its model, and the same request with another name there."""

import re
from collections.abc import Callable

from reknit.basics import jsonio
from reknit.basics.jsonio import Json, as_object, as_objects, as_text
from reknit.proxy.inbound.upload import Upload
from reknit.wire.dialects import in_every_envelope

_BOUNDARY = re.compile(r'(?i)multipart/form-data;.*?\bboundary="?([^";]+)')
_PART_HEADERS = rb"(?:[^\r\n]+\r\n){0,8}"
_MODEL_PART = rb'(?i:content-disposition: *form-data; *name="?model"?)\r\n'
_FORM_FIELD = rb"\r\n%b%b%b\r\n([^\r\n]+)\r\n" % (_PART_HEADERS, _MODEL_PART, _PART_HEADERS)


def models_named(upload: Upload) -> list[str]:
    """Those in the body, which a batch has several of; else the one in the URL."""
    if found := _form_field(upload):
        return [found[1].decode(errors="replace")]
    if holders := _holders(upload.fields()):
        return list(dict.fromkeys(holder["model"] for holder in holders))
    return [model] if (model := upload.address.model) else []


def is_at_a_models_url(upload: Upload) -> bool:
    """As in an API that has the model in its path, whatever the body and the query ask for."""
    path = upload.address.path
    return any((each.urls.read(path) or {}).get("model") for each in in_every_envelope())


def with_models(upload: Upload, replacement: Callable[[str], str | None]) -> bytes | None:
    """The body, unpacked and with its models replaced; None if it can go as it came."""
    if found := _form_field(upload):
        model = replacement(found[1].decode(errors="replace"))
        return upload.plain[: found.start(1)] + model.encode() + upload.plain[found.end(1) :] if model else None
    changes = [(holder, model) for holder in _holders(upload.fields()) if (model := replacement(holder["model"]))]
    for holder, model in changes:
        holder["model"] = model
    return jsonio.dumps(upload.document) if changes else None


def _holders(body: Json) -> list[Json]:
    batched = (as_object(each.get("params")) for each in as_objects(body.get("requests")))
    return [each for each in (body, *batched) if as_text(each.get("model"))]


def _form_field(upload: Upload) -> re.Match[bytes] | None:
    boundary = _BOUNDARY.match(upload.request.headers.get("content-type", ""))
    if boundary is None or not upload.data:
        return None
    form = upload.plain if upload.is_whole else upload.data
    return re.search(re.escape(f"--{boundary[1]}".encode("latin-1")) + _FORM_FIELD, form)
