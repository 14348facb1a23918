import pytest

from armviz.cli import main


@pytest.fixture
def armviz(capsys):
    def call(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call
