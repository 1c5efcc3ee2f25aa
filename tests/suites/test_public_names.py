"""Our suites, and the manual's example of a vendor's, use nothing that the manual does not promise."""

import ast
import re
import subprocess
import sys

import pytest

from tests.docs.pages import files_in
from tests.project import ROOT

LISTED = {*re.findall(r"^\| `([\w.]+)` \|", (ROOT / "docs/reference/api.md").read_text(), re.MULTILINE)}
MANUAL = "".join(page.read_text() for page in ROOT.glob("docs/*/*.md"))
OF_KUBE = {*re.findall(r"kube\.(\w+)", MANUAL)}
MEMBERS = {*re.findall(r"[`.](\w+)(?=[`(])", MANUAL)}
EXAMPLE = files_in("docs/guides/suites.md")


def undocumented(source):
    """The names of kubeproof, members of `kube` and private members that the source uses and the manual lacks."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {each.name for each in node.names if re.match(r"kubeproof(\.|_reports)", each.name)}
        elif isinstance(node, ast.ImportFrom) and re.match(r"kubeproof(_reports)?\b", node.module or ""):
            found |= {f"{node.module}.{each.name}" for each in node.names} - LISTED
        elif isinstance(node, ast.Attribute):
            owner = re.sub(r"^self\._?", "", ast.unparse(node.value))
            if node.attr.startswith("_") and not node.attr.endswith("__"):
                is_known = owner == "self"
            elif owner == "kubeproof":
                is_known = f"kubeproof.{node.attr}" in LISTED
            elif owner == "kube":
                is_known = node.attr in OF_KUBE
            elif owner in ("kube.nodes", "kube.pods", "kube.operator", "scheduler"):
                is_known = node.attr in MEMBERS
            else:
                continue
            if not is_known:
                found.add(f"{owner}.{node.attr}")
    return found


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from kubeproof import dig, labels", "kubeproof.labels"),
        ("from kubeproof.api import dig", "kubeproof.api.dig"),
        ("from kubeproof.scheduling import Row, trace", "kubeproof.scheduling.trace"),
        ("import kubeproof.errors", "kubeproof.errors"),
        ("kubeproof.settings", "kubeproof.settings"),
        ("self._kube._context", "kube._context"),
        ("kube.nodes.create(), kube.nodes.unheard_of()", "kube.nodes.unheard_of"),
        ("self._kube.unheard_of", "kube.unheard_of"),
    ],
)
def test_an_internal_name_is_found(source, name):
    assert undocumented(source) == {name}


def test_our_suites_use_only_documented_names():
    sources = {
        file: undocumented(file.read_text()) for file in ROOT.glob("e2e/**/*.py") if file.parent.name != "operator"
    }
    assert len(sources) > 30
    assert {file: names for file, names in sources.items() if names} == {}


def test_the_example_suite_uses_only_documented_names():
    assert "replica_suite/tester.py" in EXAMPLE
    assert [found for name, text in EXAMPLE.items() if name.endswith(".py") for found in undocumented(text)] == []


@pytest.mark.nightly
def test_the_example_suite_is_installed_and_runs(warm_project):
    for name, text in EXAMPLE.items():
        warm_project.write(f"source/{name}", text)
    site = warm_project.folder / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, f"--target={site}", warm_project.folder / "source"]
    subprocess.run(install, check=True)
    warm_project.env["PYTHONPATH"] = str(site)
    warm_project.run("replicas", "--target=source/target.yaml", "-n0").expect(0)
    assert warm_project.outcomes == {"R-01": "passed", "R-02": "passed"}
    assert (warm_project.specs["R-02"].suite, warm_project.specs["R-02"].level) == ("replicas", "extended")
