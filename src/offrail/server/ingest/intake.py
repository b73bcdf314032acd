"""What the ingest routes share."""

import asyncio

from litestar.di import NamedDependency

from offrail.server.http.bodies import Bodies, Overloaded
from offrail.server.ingest.decoder import Decoder
from offrail.server.ingest.exports import ExportSettings
from offrail.server.ingest.receiver import Receiver
from offrail.server.service.service import Service

_DECODERS = 2


class Intake:
    """What the routes of one process share."""

    def __init__(self, service: Service) -> None:
        self.receiver = Receiver(service)
        self.decoder = Decoder(ExportSettings(service.config.file.redact, service.settings.storage.content))
        self.bodies = Bodies(service.settings.limits.body_mb)
        self.decoding = asyncio.Semaphore(_DECODERS)
        self._service = service

    def refuse_if_behind(self) -> None:
        if self._service.backlog > self._service.settings.limits.backlog:
            raise Overloaded(f"{self._service.backlog} items wait to be checked")


TheIntake = NamedDependency[Intake]
