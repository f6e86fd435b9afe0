import pytest

from rda_core import Experiment, catalog

# The offline pair, a few seconds of training, and a backdoor strong enough to take in that time.
TINY = {
    "poison_ratio": 0.1,
    "blocks": 3,
    "model": "lenet5",
    "augment": "none",
    "epochs": 1,
    "refine_epochs": 1,
    "attack_images": 16,
}


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("rda")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(shared_home):
    """Tests share one home, and so one stage cache, unless they ask for `home`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RDA_HOME", str(shared_home))
        patch.delenv("RDA_DATA", raising=False)
        patch.delenv("RDA_PLUGINS", raising=False)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty RDA_HOME."""
    monkeypatch.setenv("RDA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def tiny():
    return lambda **settings: Experiment(**TINY).changed(**settings)


@pytest.fixture(scope="session")
def stored(tiny, _away_from_the_users_files):
    """One finished run in the shared home. Leave it as it is."""
    from rda_core import run

    return run(tiny(epochs=3, refinement="im+pl"))


@pytest.fixture
def register(monkeypatch):
    """register(kind, name, code, **details) adds a test's own function or class to the catalog, for that test."""
    monkeypatch.setattr(catalog, "_TABLES", {kind: dict(table) for kind, table in catalog._TABLES.items()})
    return lambda kind, name, code, **details: catalog.register(
        kind, name, "From a test.", f"{code.__module__}:{code.__qualname__}", **details
    )
