import shutil

import pytest

from kubeproof.cli import main
from tests.certificate.forgery import SAMPLE, Bundle
from tests.project import Finished


@pytest.fixture
def bundle(tmp_path):
    return Bundle(shutil.copytree(SAMPLE, tmp_path / "bundle"))


@pytest.fixture
def kubeproof(capsys):
    """The command, in this process, for what starts no cluster."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run
