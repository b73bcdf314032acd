"""The task that stands for one which a tool returned. It is apart so that `import offrail` need not load asyncio."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class FollowingTask(asyncio.Task[Any]):
    """Runs ``following``, which awaits ``work``. A cancellation goes straight to the work, lest that start first."""

    def __init__(self, work: asyncio.Future[Any], following: Coroutine[Any, Any, Any]) -> None:
        name = work.get_name() if isinstance(work, asyncio.Task) else None
        super().__init__(following, loop=work.get_loop(), name=name)
        self._work = work

    def cancel(self, msg: Any = None) -> bool:
        return self._work.cancel(msg)
