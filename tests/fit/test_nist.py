import os
from pathlib import Path

import pytest
from nist import digits, problems

import symgd

FOLDER = os.environ.get("SYMGD_NIST")


@pytest.mark.skipif(not FOLDER, reason="SYMGD_NIST names no folder of NIST's reference data")
def test_every_certified_fit_is_right_to_ten_digits():
    runs = [(problem, start) for problem in problems(FOLDER) for start in problem["starts"]]
    assert len(runs) == 54
    for problem, start in runs:
        result = symgd.fit(problem["formula"], Path(FOLDER, problem["data"]), start)
        assert result.success and digits(result.params, problem["params"]) >= 10, problem["name"]
