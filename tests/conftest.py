import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ACTLOC_TEST_DATA"):
        pytest.skip("set ACTLOC_TEST_DATA to run the tests on real footage")
    return Path(os.environ["ACTLOC_TEST_DATA"]).resolve()
