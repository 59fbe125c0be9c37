import pytest

import operator_table
from bitlane import _core


@pytest.mark.skipif("xnnpack" not in _core.backends(), reason="the page lists every backend")
def test_the_page_is_up_to_date():
    assert operator_table.PAGE.read_text() == operator_table.page(), "run test/operator_table.py"
