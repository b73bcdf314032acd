"""Halts inside a supervised program, which may exit with 0 all the same."""

import time
from contextlib import suppress
from tempfile import NamedTemporaryFile

import msgspec

from offrail.cli.terminal import complain
from offrail.client.shipper import Shipper
from offrail.model.wire import HALT_FILE_VARIABLE, Halt, HaltsRequest, Reply

_REASON_BYTES = 1000


class InnerHalts:
    """A guard writes its halt to a file, so that it counts with no server too. Only the server knows of a hook's."""

    def __init__(self, shipper: Shipper) -> None:
        self._shipper = shipper
        self._started = time.monotonic()

    def __enter__(self) -> "InnerHalts":
        self._file = NamedTemporaryFile(prefix="offrail-halts-")
        self.environment = {HALT_FILE_VARIABLE: self._file.name}
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the program may have emptied the folder
            self._file.close()

    def reason(self) -> str | None:
        if line := self._file.readline(_REASON_BYTES):
            return line.decode(errors="replace").strip()
        link, asked = self._shipper.link, HaltsRequest(self._shipper.instance, time.monotonic() - self._started)
        try:
            answer = link.request("/v1/halts", msgspec.json.encode(asked))
            if answer.status != 200:
                raise ConnectionError(f"it answered {answer.status}")
            halts = msgspec.json.decode(answer.body, type=Reply).directives
        except (OSError, msgspec.DecodeError) as error:
            complain(f"cannot ask {link.url} whether a hook halted a run: {error}")
            return None
        return next((halt.reason or "the server asked for it" for halt in halts if isinstance(halt, Halt)), None)
