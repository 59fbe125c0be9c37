import pytest


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=4, help="random cases for each operator")


@pytest.fixture
def seeds(request):
    return range(request.config.getoption("seeds"))
