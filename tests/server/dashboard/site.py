"""The dashboard of a `Rig` on a real port, so that a browser sees a fleet whose clock the test holds."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import uvicorn

from offrail.server.service.service import Service
from offrail.store.log.database_log import DatabaseLog
from tests.served import until
from tests.server.rig import BorrowedApp, Rig


class ThreadedRig(Rig):
    """Its event loop cannot run in the thread that drives the browser."""

    def __init__(self, *arguments, **options):
        self._thread = ThreadPoolExecutor(1)
        super().__init__(*arguments, **options)

    def run(self, coroutine):
        return self._thread.submit(super().run, coroutine).result()

    def close(self):
        self._stop()
        self.run(self._loop.shutdown_default_executor())
        self._loop.close()
        self._thread.shutdown()


class Site:
    """It can be stopped and started again, on the same port."""

    def __init__(self, rig, panel=None):
        self.rig = rig
        self.port = 0
        database = rig.service.database
        self.service = Service(
            rig.service.engines.base, database, DatabaseLog(database), "127.0.0.1", 0, "web", self._now
        )
        self.service.panel = panel

    def __enter__(self):
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, headers={"Accept": "text/html"}, trust_env=False, timeout=60)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._app = BorrowedApp(self.service)
        config = uvicorn.Config(self._app.asgi, interface="asgi3", lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._app.give_back()

    def _now(self):
        return self.rig.now

    def incident(self, kind):
        """The address of the open one of this kind."""
        found = next(item for item in self.rig.items("/incidents", stage="open") if item["kind"] == kind)
        return f"{self.url}/incidents/{found['id']}"


def press(page, name):
    """A button, or the summary that opens a menu, and then wait until any action is answered."""
    page.get_by_role("button", name=name, exact=True).or_(page.locator(f"summary:text-is('{name}')")).first.click()
    page.wait_for_selector("body:not(.busy)", state="attached")


def refresh(page):
    """What the page's timer does, without the wait."""
    page.evaluate("refresh()")
