"""The command line without a process of its own, which spares each call the imports."""

import pytest

from callsheet.cli.app import run
from tests.support.live import Ran


@pytest.fixture
def cli(capsys):
    def call(*arguments: object) -> Ran:
        code = run(list(map(str, arguments)))
        return Ran(code, *capsys.readouterr())

    return call
