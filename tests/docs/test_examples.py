import importlib
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from kubeproof.check.rules import RULES
from kubeproof.targets.target import load_target
from kubeproof.timeouts import DEFAULTS
from kubeproof_reports import rules
from tests.docs.pages import blocks_in, files_in
from tests.project import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*/*.md"))]


@pytest.mark.nightly
def test_the_first_test_passes_and_then_fails_as_it_says(project):
    files = files_in("docs/tutorials/first-test.md")
    for name, text in files.items():
        project.write(name, text)
    project.pytest().expect(0, "1 passed")
    project.write("greeter.py", files["greeter.py"].replace("Hello", "Hullo"))
    [shown] = blocks_in("docs/tutorials/first-test.md", "text")
    project.pytest("--kube-timeout=reaction=8").expect(1, *shown.splitlines())


@pytest.mark.nightly
def test_the_first_example_passes_in_an_empty_folder_from_a_built_wheel(project, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", f"--outdir={home}", ROOT], check=True)
    venv.create(home / "venv", symlinks=True)
    python, [wheel], [packages] = home / "venv/bin/python", home.glob("*.whl"), home.glob("venv/lib/*/site-packages")
    subprocess.run([sys.executable, "-m", "pip", f"--python={python}", "install", "--no-deps", wheel], check=True)
    # The dependencies are borrowed. A folder named like this has its .pth files, and so this checkout, passed over.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    del project.env["PYTHONPATH"]
    project.python = python
    project.write("test_replicas.py", files_in("docs/guides/specs.md")["test_replicas.py"])
    project.pytest().expect(0, "1 passed")
    project.run("--focus=BJ-01").expect(0, "1 passed")
    origin = subprocess.check_output([python, "-c", "import kubeproof; print(kubeproof.__file__)"], text=True)
    assert Path(origin).is_relative_to(packages)
    assert {path.name for path in packages.glob("*/")} - {next(packages.glob("*.dist-info")).name} == {
        "kubeproof",
        "kubeproof_e2e",
        "kubeproof_operator",
        "kubeproof_reports",
    }


def test_the_example_target_file_is_valid(tmp_path):
    (tmp_path / "target.yaml").write_text(blocks_in("docs/reference/targets.md", "yaml")[0])
    assert load_target(tmp_path / "target.yaml").name == "my-operator"


def test_the_table_of_timeouts_is_current():
    rows = re.findall(r"^\| (`.+`) \| (\d+) \|", (ROOT / "docs/guides/specs.md").read_text(), re.MULTILINE)
    assert {name.strip("`"): int(seconds) for names, seconds in rows for name in names.split(", ")} == DEFAULTS


def test_the_page_of_public_names_is_whole_and_each_has_a_docstring():
    modules = [
        importlib.import_module(name) for name in ("kubeproof", "kubeproof.scheduling", "kubeproof_reports.results")
    ]
    public = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    assert {
        *re.findall(r"^\| `([\w.]+)` \|", (ROOT / "docs/reference/api.md").read_text(), re.MULTILINE)
    } == public.keys()
    assert [name for name, value in public.items() if not value.__doc__] == []


def test_each_rule_has_its_entry_and_the_page_of_rules_is_current():
    assert rules.entries().keys() == RULES.keys()
    for entry in rules.entries().values():
        assert [heading for heading, text in entry.items() if text == "Nothing."] in ([], ["What is let through"])
    page = subprocess.check_output([sys.executable, ROOT / "hack/rules_page.py"], text=True)
    assert page == (ROOT / rules.PAGE).read_text(), f"run python hack/rules_page.py > {rules.PAGE}"
    assert {rules.address_of(each).partition("#")[2] for each in RULES} <= anchors_in(ROOT / rules.PAGE)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.+\]\((docs/.+)\) \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(str(each.relative_to(ROOT)) for each in ROOT.glob("docs/*/*.md"))


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / file if file else page
        assert linked.exists()
        assert not anchor or anchor in anchors_in(linked), f"{file}#{anchor}"
