import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

# One cache for all tests and their subprocesses, apart from the user's own.
os.environ.setdefault("ULAM_CACHE_DIR", str(ROOT / ".ulam_cache"))
os.environ["MPLBACKEND"] = "agg"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(os.environ.get("ULAM_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no reference data: set ULAM_REFERENCE_DATA to its folder")
    return folder
