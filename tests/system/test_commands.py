"""Each verdict is compared with what really starting the command does."""

import shutil
import sys
from pathlib import Path

import pytest

from kubeproof.errors import ClusterError
from kubeproof.system.commands import check_command
from kubeproof.system.processes import run

TRUE = Path(shutil.which("true")).read_bytes()
PROGRAMS = {
    "binary": TRUE,
    "foreign": TRUE[:18] + b"\xfe\x7f" + TRUE[20:],
    "mac": b"\xcf\xfa\xed\xfe",
    "script": b"#!/usr/bin/env sh\n",
    "headless": b"exit 0\n",
    "orphan": b"#!/nonesuch/python\n",
    "env-orphan": b"#!/usr/bin/env nonesuch\n",
    "crlf": b"#!/bin/sh\r\n",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, content in PROGRAMS.items():
        (tmp_path / "bin" / name).write_bytes(content)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "main.py").touch()
    return tmp_path


@pytest.mark.parametrize(
    ("command", "env"),
    [
        (["bin/binary", "absent.py"], {}),
        (["./bin/script"], {}),
        (["binary"], {"PATH": "bin"}),
        (["env", "PATH=bin", "binary"], {}),
        (["sh", "-ec", "true", "absent.sh"], {}),
        ([sys.executable, "main.py", "-m", "nonesuch", "output.py"], {}),
        ([sys.executable, "-u", "-m", "main"], {}),
    ],
)
def test_a_command_that_starts_is_accepted(folder, command, env):
    run(command, cwd=folder, env=env)
    assert check_command(command, folder, env).is_file()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["bin/absent"], "bin/absent does not exist"),
        (["binary"], "no binary on PATH"),
        (["./main.py"], "not an executable file"),
        (["./bin"], "not an executable file"),
        (["bin/foreign"], "another kind of processor.*GOOS=linux GOARCH=a..64 go build"),
        (["bin/mac"], "built for macOS.*GOOS=linux"),
        (["bin/headless"], "nor a script that starts with #!"),
        (["bin/orphan"], "interpreter .*/nonesuch/python does not exist"),
        (["bin/env-orphan"], "no nonesuch on PATH"),
        (["bin/crlf"], r"'/bin/sh\\r'"),
        (["env", "A=1", "nonesuch"], "no nonesuch on PATH"),
        (["sh", "absent.sh"], "absent.sh does not exist"),
        ([sys.executable, "absent.py"], "absent.py does not exist"),
        ([sys.executable, "-m", "nonesuch.main"], "has no module nonesuch"),
        ([sys.executable, "-P", "-m", "main"], "has no module main"),
        ([sys.executable, "-m", "py_compile", "absent.py"], "absent.py does not exist"),
    ],
)
def test_one_that_does_not_is_refused_with_the_cause(folder, command, complaint):
    with pytest.raises(ClusterError):
        run(command, cwd=folder)
    with pytest.raises(ClusterError, match=complaint):
        check_command(command, folder, {})
