import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-data", action="store_true", help="fail, not skip, without the real data")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MATCHGAP_CACHE", str(tmp_path_factory.mktemp("cache")))


def give_up(request, reason):
    (pytest.fail if request.config.getoption("--require-data") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data(request):
    folder = Path(os.environ.get("MATCHGAP_DATA") or request.config.rootpath.parent / "shared" / "data")
    if not (folder / "lfw" / "features").is_dir():
        give_up(request, "needs the LFW, MINEX and hair attribute files: set MATCHGAP_DATA")
    return folder


@pytest.fixture(scope="session")
def models(request, real_data):
    """The folder in MATCHGAP_MODELS, which must hold the published face models."""
    folder = Path(os.environ.get("MATCHGAP_MODELS", "unset"))
    if not (folder / "79999_iter.pth").is_file():
        give_up(request, "needs the face models: set MATCHGAP_MODELS")
    return folder
