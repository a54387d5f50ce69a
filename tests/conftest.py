import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-data", action="store_true", help="fail, not skip, without the real data")


@pytest.fixture(scope="session")
def real_data(request):
    folder = Path(os.environ.get("MATCHGAP_DATA") or request.config.rootpath.parent / "shared" / "data")
    if not (folder / "lfw" / "features").is_dir():
        give_up = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        give_up("needs the LFW, MINEX and hair attribute files: set MATCHGAP_DATA")
    return folder
