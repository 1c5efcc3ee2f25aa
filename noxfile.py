"""The project's jobs. Run them with `hack/nox -s NAME`, which needs only Python."""

import hashlib
from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "tests", "e2e"]
nox.options.reuse_existing_virtualenvs = True

LOCK = "requirements.lock"


def prepare(session: nox.Session) -> None:
    """Install the locked dependencies and this checkout, unless nothing has changed since the last time."""
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # A run starts many interpreters.
    wanted = hashlib.sha256(Path(LOCK).read_bytes() + Path("pyproject.toml").read_bytes()).hexdigest()
    stamp = Path(session.virtualenv.location, "installed")
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("--requirement", LOCK)
        if session.run_install("pip", "install", "-q", "--no-deps", "--no-build-isolation", "--editable", "."):
            stamp.write_text(wanted)


@nox.session
def e2e(session: nox.Session) -> None:
    """The conformance suites: on kind if a container engine answers, and otherwise on a local control plane."""
    prepare(session)
    session.run("kubeproof", "run", "--cluster", "auto", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """kubeproof's own tests."""
    prepare(session)
    session.run("pytest", "-n3", "--dist=loadfile", *session.posargs)


@nox.session
def mutants(session: nox.Session) -> None:
    """Plant bugs in the bundled operator, and check that the right specs fail."""
    prepare(session)
    session.run("python", "-m", "tests.mutants", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, and the import contracts."""
    prepare(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    prepare(session)
    session.run("mypy")


@nox.session
def lock(session: nox.Session) -> None:
    """Rewrite the lock file; add `-- --upgrade` for newer versions."""
    session.install("uv")
    options = ["--universal", "--python-version=3.11", "--all-extras", "--group=dev", "--no-header", "--no-annotate"]
    session.run("uv", "pip", "compile", "-q", "pyproject.toml", *options, f"--output-file={LOCK}", *session.posargs)
