"""Where the user keeps credentials, and what a program may need from among them in order to run."""

import contextlib
import os
import pwd
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

_VARIABLE = re.compile(
    r"\w*KUBECONFIG|AWS_CONFIG_FILE|CLOUDSDK_CONFIG|AZURE_CONFIG_DIR|DOCKER_(CONFIG|CERT_PATH)|GNUPGHOME|NETRC"
    r"|HELM_(CONFIG_HOME|REGISTRY_CONFIG|REPOSITORY_CONFIG)|GH_CONFIG_DIR|XDG_CONFIG_HOME|SSH_AUTH_SOCK|TALOSCONFIG"
    r"|NPM_CONFIG_USERCONFIG|PIP_CONFIG_FILE|OS_CLIENT_CONFIG_FILE|OCI_CLI_CONFIG_FILE|TF_CLI_CONFIG_FILE"
    r"|\w*CREDENTIALS|\w*(TOKEN|PASS|PASSWORD|SECRET|CREDENTIALS?|KEY|AUTH)_?(FILE|PATH)"
)
# Only the parts that hold programs: ~/.m2, ~/.gradle, ~/.cargo and ~/.local/share have passwords beside them.
_TOOLCHAINS = (
    *(".pyenv", ".virtualenvs", ".conda/envs", ".pixi/envs", ".cache/uv", ".cache/pypoetry/virtualenvs"),
    *(".local/bin", ".local/lib", ".local/pipx", ".asdf", ".tool-versions", ".nix-profile", ".linuxbrew"),
    *(f".local/share/{each}" for each in ("uv/python", "uv/tools", "pipx", "virtualenvs", "mise", "fnm", "gem")),
    *(".sdkman", ".jdks", ".m2/repository", ".gradle/caches", ".gradle/jdks", ".dotnet", ".nuget/packages"),
    *(".nvm", ".volta", ".rbenv", ".rvm", ".gem/ruby", ".rustup", ".ansible/collections", ".ansible/roles"),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "pyvenv.cfg")


def homes() -> set[Path]:
    """ssh goes by the account's, and most other programs by $HOME."""
    named = [os.environ.get("HOME", "")]
    with contextlib.suppress(KeyError):  # In a container the user may have no account.
        named.append(pwd.getpwuid(os.getuid()).pw_dir)
    return {real(each) for each in named if each.startswith("/") and exists(each)}


def is_private(entry: Path) -> bool:
    """Of a home folder. Snaps keep their dot entries in ~/snap."""
    return entry.name.startswith(".") or entry.name == "snap"


def named_by_variables() -> Iterator[Path]:
    for name, value in os.environ.items():
        if _VARIABLE.fullmatch(name):
            yield from (real(re.sub("^~/", lambda _: f"{Path.home()}/", each)) for each in value.split(":") if each)


def needed_to_run(program: Path) -> Iterator[Path]:
    """Interpreters and libraries. Some of these do not exist."""
    folders = [Path(each) for each in os.get_exec_path() if each.startswith("/")]
    for each in (program, *_interpreters(program)):
        folders += [each.parent, real(each).parent]
    for home in homes():
        yield from (home / each for each in _TOOLCHAINS)
        folders += [each / "bin" for each in home.glob(".*") if exists(each / "pyvenv.cfg")]
    for folder in folders:
        yield folder
        yield from (folder.parent / each for each in _BESIDE_BIN if folder.name == "bin")


def exists(path: str | Path) -> bool:
    """Unlike Path.exists, it takes one that may not be looked at."""
    return os.access(path, os.F_OK)


def real(path: str | Path) -> Path:
    """Unlike Path.resolve, it takes a loop of links."""
    return Path(os.path.realpath(path))


def _interpreters(program: Path) -> list[Path]:
    line = b""
    with contextlib.suppress(OSError), program.open("rb") as file:
        line = file.readline(256)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return [Path(found).absolute() for word in words if (found := shutil.which(word))]
