"""Keeps the data folder in place while a proxy runs."""

import logging
import os

from reknit.basics.folders import make_private
from reknit.proxy.config.options import Config
from reknit.proxy.state.storage import Storage

_log = logging.getLogger("reknit")


class DataFolder:
    def __init__(self, config: Config, storage: Storage) -> None:
        self.trouble: str | None = None  # why it cannot be made
        self._path = config.data_dir
        self._is_needed = config.store is None or config.record != "off"
        self._storage = storage
        # A recording or another proxy may make it again first. While this is open, that one cannot get its inode.
        self._handle: int | None = None

    async def restore(self) -> None:
        if self._is_needed and self._has_changed() and not self._storage.shared:
            await self._storage.end_rest()
            await self._storage.call(lambda store: store.prune())  # opens the new file, or shows that it cannot

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None

    def _has_changed(self) -> bool:
        was_there, old_trouble = self._handle is not None, self.trouble
        try:
            make_private(self._path)
            if self._handle is not None and os.path.samestat(os.fstat(self._handle), self._path.stat()):
                return False
            self.close()
            self._handle, self.trouble = os.open(self._path, os.O_RDONLY), None
        except OSError as error:
            self.close()
            self.trouble = "a file is in its way" if isinstance(error, FileExistsError) else error.strerror
            if self.trouble != old_trouble:
                _log.warning("the data folder %s cannot be made (%s); proxying goes on", self._path, self.trouble)
            return self.trouble != old_trouble
        if was_there:
            _log.warning("the data folder %s was deleted or moved, and has been made again", self._path)
        elif old_trouble:
            _log.info("the data folder %s has been made again", self._path)
        return was_there or old_trouble is not None
