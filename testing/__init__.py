"""The behaviour tests of models and families, for pytest. Subclass a test case, and give it a fixture.

class TestMine(ModelTestCase):
    @pytest.fixture
    def model_class(self):
        return Mine
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.families", f"{__name__}.models")

from .families import FamilyTestCase  # noqa: E402
from .models import ModelTestCase  # noqa: E402

__all__ = ["FamilyTestCase", "ModelTestCase"]
