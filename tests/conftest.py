import gc
import os

from hypothesis import settings

from tests.browser import chromium, page  # noqa: F401
from tests.servers import db, postgres  # noqa: F401

# No framework under test may report home.
os.environ.update(
    ANONYMIZED_TELEMETRY="false",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OPENBLAS_NUM_THREADS="1",
    ORT_DISABLE_TELEMETRY="1",
    SCHEMATHESIS_TELEMETRY="false",
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

LONGEST = (
    "server/cluster",
    "demo",
    "docs",
    "releases",
    "rules/test_",
    "server",
    "integrations",
    "learned",
    "fleet",
    "cli",
)

gc.set_threshold(50_000)  # by default, a tenth of a run goes into searching the frameworks' modules for cycles


def pytest_collection_finish():
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Files are dealt out in this order, so that no worker is left alone with a long one at the end."""

    def rank(item):
        return next((at for at, start in enumerate(LONGEST) if item.nodeid.startswith(f"tests/{start}")), len(LONGEST))

    items.sort(key=rank)
