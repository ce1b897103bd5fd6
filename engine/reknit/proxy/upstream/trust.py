"""Whose certificates Reknit believes: those that the programs around it would."""

import contextlib
import os
import ssl
import sys
from functools import cache
from pathlib import Path

import certifi
import truststore

from reknit.proxy.config.options import ConfigError


def shared_context(ca_file: Path | None) -> ssl.SSLContext:
    """A new one takes a tenth of a second to read its certificates. Do not change this one. Raises ConfigError."""
    return _context_under(ca_file, *map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")))


@cache
def _context_under(ca_file: Path | None, *_variables: str | None) -> ssl.SSLContext:
    return tls_context(ca_file)


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Raises ConfigError."""
    context = _usual_context()
    if for_node := os.environ.get("NODE_EXTRA_CA_CERTS"):
        with contextlib.suppress(OSError):  # Node goes on without them too
            context.load_verify_locations(for_node)
    if ca_file:
        _load(context, ca_file)
    return context


def _usual_context() -> ssl.SSLContext:
    file, folder = _named_by("SSL_CERT_FILE"), _named_by("SSL_CERT_DIR")
    if file or folder:
        return _load(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), file, folder)
    # Elsewhere the system's store is OpenSSL's, which truststore would read again for each connection, in 30 ms.
    has_own_store = sys.platform in ("darwin", "win32")
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if has_own_store else ssl.create_default_context()
    return _load(context, Path(certifi.where()))  # a slim container has no store


def _named_by(variable: str) -> Path | None:
    return Path(name) if (name := os.environ.get(variable)) and Path(name).exists() else None


def _load(context: ssl.SSLContext, file: Path | None, folder: Path | None = None) -> ssl.SSLContext:
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        raise ConfigError(f"cannot read certificates from {file or folder}: {error}") from None
    return context
