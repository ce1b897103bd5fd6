"""Files of certificates that add the run's authority to all that the command trusted before."""

import contextlib
import re
import ssl
from collections.abc import Iterable, Mapping
from pathlib import Path

import certifi

from reknit_ui.gate.known import KNOWN

_CERTIFICATE = re.compile(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")
_SYSTEM_FILES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


def write_bundles(folder: Path, authority: bytes, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that name them."""
    sources = {"SSL_CERT_FILE": _usual_files(environment), "NODE_EXTRA_CA_CERTS": []}
    sources |= {name: [given] for name in KNOWN.trust_variables if Path(given := environment.get(name, "/")).is_file()}
    return {
        name: str(write_bundle(folder / f"{name.lower()}.pem", files, authority)) for name, files in sources.items()
    }


def write_bundle(path: Path, files: Iterable[str | Path], *more: bytes) -> Path:
    """Only certificates are copied, since such a file may hold a key as well."""
    found = []
    for file in files:
        with contextlib.suppress(OSError):
            found += _CERTIFICATE.findall(Path(file).read_bytes())
    path.write_bytes(b"".join(each.strip() + b"\n" for each in dict.fromkeys([*found, *more])))
    return path


def _usual_files(environment: Mapping[str, str]) -> list[str]:
    """All that one program or another reads when SSL_CERT_FILE is not set."""
    folders = [Path(each) for each in environment.get("SSL_CERT_DIR", "").split(":") if each]
    in_folders = [str(file) for folder in folders for file in folder.glob("*")]
    return [ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_FILES, certifi.where(), *in_folders]


def holds_certificates(path: str | Path) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        return False
    return True
