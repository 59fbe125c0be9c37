def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=4, help="random cases for each operator in test/differential")
