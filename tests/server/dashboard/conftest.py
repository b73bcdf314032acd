import pytest

from tests.server.dashboard import fleet
from tests.server.dashboard.site import Site, ThreadedRig


@pytest.fixture(scope="session")
def seeded(tmp_path_factory):
    """Shared, so only for looking."""
    rig = ThreadedRig(str(tmp_path_factory.mktemp("seeded") / "offrail.db"))
    fleet.seed(rig)
    with Site(rig) as site:
        yield site
    rig.close()


@pytest.fixture
def rig(tmp_path):
    made = ThreadedRig(str(tmp_path / "offrail.db"))
    yield made
    made.close()


@pytest.fixture
def site(rig):
    with Site(rig) as made:
        yield made
