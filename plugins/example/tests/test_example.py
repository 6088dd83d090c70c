import automl_example
import pytest
from automl_example.sampler import HillClimber

from automl_core.testing import checks


@pytest.mark.parametrize("check", checks(automl_example, HillClimber), ids=str)
def test_conformance(check):
    check()
