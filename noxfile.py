"""The project's jobs. Run them with `hack/nox -s NAME`, which needs only Python."""

import hashlib
import sys
from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "tests", "e2e"]
nox.options.reuse_existing_virtualenvs = True

LOCK = "requirements.lock"
# The jobs share one environment, as each install takes most of a minute.
HOME = Path(".nox", "dev").absolute()


def run(session: nox.Session, program: str, *arguments: str) -> None:
    """Install the locked dependencies and this checkout if they have changed, and run one of their programs."""
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # A run starts many interpreters.
    inputs = Path(LOCK).read_bytes() + Path("pyproject.toml").read_bytes() + f"{HOME} {sys.version}".encode()
    wanted, stamp = hashlib.sha256(inputs).hexdigest(), HOME / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        install = [HOME / "bin" / "pip", "install", "--quiet"]
        session.run_install(sys.executable, "-m", "venv", "--clear", HOME)
        # Most of their modules are never imported, and compiling them takes a third of the install.
        session.run_install(*install, "--no-compile", "--requirement", LOCK)
        if session.run_install(*install, "--no-deps", "--no-build-isolation", "--editable", "."):
            stamp.write_text(wanted)
    session.run(HOME / "bin" / program, *arguments)


@nox.session(python=False)
def e2e(session: nox.Session) -> None:
    """The conformance suites: on kind if a container engine answers, and otherwise on a local control plane."""
    run(session, "kubeproof", "run", "--cluster", "auto", *session.posargs)


@nox.session(python=False)
def tests(session: nox.Session) -> None:
    """kubeproof's own tests, without the slowest."""
    run(session, "pytest", "-n3", "--dist=loadfile", "-mnot nightly", "--durations=25", *session.posargs)


@nox.session(python=False)
def slow_tests(session: nox.Session) -> None:
    """The tests that are marked `nightly`."""
    run(session, "pytest", "-n3", "--dist=loadfile", "-mnightly", *session.posargs)


@nox.session(python=False)
def mutants(session: nox.Session) -> None:
    """Plant bugs in the bundled operator, and check that the right specs fail."""
    run(session, "python", "-m", "tests.mutants", *session.posargs)


@nox.session(python=False)
def bench(session: nox.Session) -> None:
    """Measure the figures of docs/explanation/performance.md."""
    run(session, "python", "-m", "hack.bench", *session.posargs)


@nox.session(python=False)
def soak(session: nox.Session) -> None:
    """Run all suites many times in a row, and look for false failures and leftovers."""
    run(session, "python", "-m", "hack.soak", *session.posargs)


@nox.session(python=False)
def versions(session: nox.Session) -> None:
    """Check lists and watches on every Kubernetes that kubeproof fetches; `-- --etcd PATH` adds another etcd."""
    run(session, "python", "-m", "hack.versions", *session.posargs)


@nox.session(python=False)
def record_kind(session: nox.Session) -> None:
    """Run the scenarios of tests/fidelity on kind, and record again what its real pods do."""
    run(session, "python", "-m", "tests.fidelity.record", *session.posargs)


@nox.session(python=False)
def record_traces(session: nox.Session) -> None:
    """Record again the traces on which the rules of `check` are tested."""
    run(session, "python", "-m", "tests.check.record", *session.posargs)


@nox.session(python=False)
def corpus(session: nox.Session) -> None:
    """Run `check` with each target file of a folder, and print one table of findings and of how much was judged."""
    run(session, "python", "-m", "hack.corpus", *session.posargs)


@nox.session(python=False)
def comparisons(session: nox.Session) -> None:
    """The seeded comparisons with kubectl and with the reference checks, on many more cases than the tests use."""
    session.env.update(KUBEPROOF_MANIFEST_CASES="40000", KUBEPROOF_HISTORIES="240")
    run(session, "pytest", "-s", "tests/api/test_against_kubectl.py", "tests/expect/test_against_reference.py")


@nox.session(python=False)
def lint(session: nox.Session) -> None:
    """ruff, and the import contracts."""
    run(session, "ruff", "check")
    run(session, "ruff", "format", "--check")
    run(session, "lint-imports")


@nox.session(python=False)
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    run(session, "mypy")


@nox.session
def lock(session: nox.Session) -> None:
    """Rewrite the lock file; add `-- --upgrade` for newer versions."""
    session.install("uv")
    options = ["--universal", "--python-version=3.11", "--all-extras", "--group=dev", "--no-header", "--no-annotate"]
    session.run("uv", "pip", "compile", "-q", "pyproject.toml", *options, f"--output-file={LOCK}", *session.posargs)
