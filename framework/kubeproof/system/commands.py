"""Whether a command could start, found out without starting it."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from kubeproof.errors import ClusterError
from kubeproof.system.environment import Changes, changed
from kubeproof.system.platform import ARCHITECTURE
from kubeproof.system.processes import run

_ELF = b"\x7fELF"
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe\0\0\0\2": "macOS", b"MZ": "Windows"}
_ELF_PROCESSOR = slice(18, 20)
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_INTERPRETER = re.compile(rf"{_PYTHON.pattern}|kopf|node|java|dotnet|go|ruby|perl|php|(ba|da|z)?sh")
_SOURCE = re.compile(r"[^-\s][^\s=:]*\.(py|[cm]?js|ts|jar|dll|go|rb|pl|php|sh)")
_FINDS_MODULE = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]) is not None)"


def check_command(command: Sequence[str], cwd: Path, env: Changes) -> Path:
    """Returns its program."""
    program = _find_program(command[0], cwd, env)
    _check_format(program, cwd, env)
    arguments = list(command[1:])
    if program.name == "env" and (launched := _launched_by_env(arguments)):
        settings = (argument.partition("=") for argument in arguments[: -len(launched)])
        check_command(launched, cwd, {**env, **{name: value for name, _, value in settings}})
    elif _INTERPRETER.fullmatch(program.name):
        _check_sources(program, arguments, cwd, env)
    return program


def _find_program(name: str, cwd: Path, env: Changes) -> Path:
    if "/" not in name:
        search = os.pathsep.join(str(cwd / folder) for folder in os.get_exec_path(changed(env)))
        if found := shutil.which(name, path=search):
            return Path(found)
        raise ClusterError(f"there is no {name} on PATH")
    if not (program := cwd / name).exists():
        raise ClusterError(f"{program} does not exist")
    if not shutil.which(program):
        raise ClusterError(f"{program} is not an executable file")
    return program


def _check_format(program: Path, cwd: Path, env: Changes) -> None:
    head = _head(program)
    if head.startswith(b"#!"):
        # Only a space or a tab separates, so that a carriage return spoils the name here as it does for the kernel.
        words = re.findall(r"[^ \t]+", os.fsdecode(head[2:].partition(b"\n")[0])) or ["./"]
        try:
            if _find_program(words[0], cwd, env).name == "env" and (launched := _launched_by_env(words[1:])):
                _find_program(launched[0], cwd, env)
        except ClusterError as error:
            raise ClusterError(f"the interpreter of {program}, {' '.join(words)!r}: {error}") from None
    elif sys.platform == "linux":
        remedy = f"; for Go, build it with `CGO_ENABLED=0 GOOS=linux GOARCH={ARCHITECTURE} go build`"
        if system := next((name for start, name in _OTHER_SYSTEMS.items() if head.startswith(start)), None):
            raise ClusterError(f"{program} was built for {system}, and must run on Linux here{remedy}")
        if not head.startswith(_ELF):
            raise ClusterError(f"{program} is neither a Linux program nor a script that starts with #!")
        if head[_ELF_PROCESSOR] != _head(Path(sys.executable))[_ELF_PROCESSOR]:
            raise ClusterError(f"{program} was built for another kind of processor{remedy}")


def _head(program: Path) -> bytes:
    try:
        with program.open("rb") as file:
            return file.read(256)
    except OSError as error:
        raise ClusterError(f"cannot read {program}: {error.strerror}") from None


def _launched_by_env(arguments: list[str]) -> list[str]:
    """Nothing if `env` has options, which may change where it looks."""
    while arguments and "=" in arguments[0] and not arguments[0].startswith("-"):
        arguments = arguments[1:]
    return [] if arguments and arguments[0].startswith("-") else arguments


def _check_sources(interpreter: Path, arguments: list[str], cwd: Path, env: Changes) -> None:
    """The module and the first source file that an interpreter is given."""
    if _PYTHON.fullmatch(interpreter.name) and "-m" in arguments[:-1]:
        at = arguments.index("-m")
        options, package = arguments[:at], arguments[at + 1].partition(".")[0]
        if all(re.fullmatch(r"-[bBEIOPqsSu]+", option) for option in options):
            arguments = arguments[at + 2 :]
            if b"True" not in run([interpreter, *options, "-c", _FINDS_MODULE, package], cwd=cwd, env=env, seconds=60):
                raise ClusterError(f"{interpreter} has no module {package}")
    for argument in arguments:
        if re.fullmatch(r"-[a-z]*[cCe]", argument):  # Code or another folder follows.
            return
        if _SOURCE.fullmatch(argument):
            if not (cwd / argument).exists():
                raise ClusterError(f"{cwd / argument} does not exist")
            return
