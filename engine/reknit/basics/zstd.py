"""Zstandard, which joined the standard library in Python 3.14."""

import io
import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def compressed(data: bytes, *, like: bytes) -> bytes:
    """What `data` has in common with the text `like` takes almost no room."""
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {parameter.checksum_flag: 1, parameter.compression_level: 9}
    return zstd.compress(data, options=options, zstd_dict=zstd.ZstdDict(like, is_raw=True))


def decompressed(data: bytes, at_most: int, *, like: bytes = b"") -> bytes:
    """Raises ValueError."""
    try:
        with zstd.ZstdFile(io.BytesIO(data), zstd_dict=zstd.ZstdDict(like, is_raw=True) if like else None) as frames:
            return frames.read(at_most)
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(error) from None
