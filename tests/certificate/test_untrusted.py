"""A bundle is a stranger's input, and reaches us through git, archives and artifact stores."""

import os
import shutil
import subprocess

import pytest

from kubeproof_reports.certificate import folder as limits
from tests.certificate.forgery import REJECTED, SAMPLE_KEY


@pytest.mark.parametrize("name", ["results.json", "SHA256SUMS", "failures"])
def test_a_symbolic_link_is_not_followed_even_to_the_right_content(kubeproof, bundle, tmp_path, name):
    (bundle.folder / "failures").mkdir()
    (bundle.folder / name).rename(tmp_path / name)
    (bundle.folder / name).symlink_to(tmp_path / name)
    kubeproof("verify", bundle.folder).expect(REJECTED, f"{name} is a symbolic link")


def test_a_pipe_is_not_opened(kubeproof, bundle):
    (bundle.folder / "log.txt").unlink()
    os.mkfifo(bundle.folder / "log.txt")
    kubeproof("verify", bundle.folder).expect(REJECTED, "log.txt is not a regular file")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0" * 64 + "  ../outside", "a path outside the bundle: ../outside"),
        ("0" * 64 + "  /outside", "a path outside the bundle: /outside"),
        ("0" * 64 + "  log.txt", "lists log.txt twice"),
        ("hello", "line 7 is not a checksum"),
    ],
)
def test_wrong_lines_among_the_checksums(kubeproof, bundle, line, reason):
    bundle.append("SHA256SUMS", line + "\n")
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)


@pytest.mark.parametrize(("name", "mebibytes"), [("conformance.yaml", 2), ("log.txt", 64)])
def test_a_file_beyond_its_limit(kubeproof, bundle, name, mebibytes):
    os.truncate(bundle.folder / name, 2**40)
    kubeproof("verify", bundle.folder).expect(REJECTED, f"{name} is larger than the limit of {mebibytes} MiB")


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [("MOST_ENTRIES", 8, "more than 8 files and folders"), ("LARGEST_BUNDLE", 45_000, "the bundle is larger than")],
)
def test_a_bundle_beyond_its_limits(kubeproof, bundle, monkeypatch, limit, value, reason):
    monkeypatch.setattr(limits, limit, value)
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)


def test_deep_folders(kubeproof, bundle):
    (bundle.folder / "a/b/c/d/e/f").mkdir(parents=True)
    kubeproof("verify", bundle.folder).expect(REJECTED, "more than 5 folders deep")


ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
HOSTILE = {
    "aliases": ("conformance.yaml", b"a: &a [x, x]\nb: [*a, *a]", "uses a YAML alias"),
    "tag": ("conformance.yaml", b"!!python/name:os.getcwd", "uses a YAML alias or tag"),
    "yaml nesting": ("conformance.yaml", b"- " * 200_000, "nested more than 20 deep"),
    "long number": ("conformance.yaml", b"a: 1" + b":1" * 500_000, "more than 2000 characters"),
    "yaml key twice": ("conformance.yaml", b"result: failure\nresult: success", "a key is repeated"),
    "two documents": ("conformance.yaml", b"a: 1\n---\na: 2", "not valid YAML"),
    "no such date": ("conformance.yaml", b"date: 2026-13-45", "not valid YAML"),
    "list as key": ("conformance.yaml", b"[a]: 1", "not valid YAML"),
    "binary yaml": ("conformance.yaml", b"\xff\x00\x80", "not valid YAML"),
    "empty": ("conformance.yaml", b"", "is not a ConformanceReport"),
    "json nesting": ("results.json", b"[" * 200_000, "not valid JSON"),
    "json key twice": ("results.json", b'{"verdict": "failed", "verdict": "passed"}', "the key verdict is repeated"),
    "binary json": ("results.json", b"{\xff\x80", "not valid JSON"),
    "json list": ("results.json", b"[]", "results.json: as a whole: "),
    "entities": ("junit.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e9;</a>'.encode(), "has a DOCTYPE"),
    "xml nesting": ("badge.svg", b"<a>" * 200_000, "more than 100000 elements"),
    "xml cut short": ("junit.xml", b"<testsuites>", "cannot be read as XML"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_documents(kubeproof, bundle, kind):
    name, content, reason = HOSTILE[kind]
    (bundle.folder / name).write_bytes(content)
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)


def test_no_text_of_a_bundle_can_steer_the_terminal(kubeproof, bundle):
    hostile, shown = "x\x1b[2J\x9b\r\nThe bundle is\u202e", r"x\x1b[2J\x9b\r\nThe bundle is\u202e"
    with bundle.report() as report, bundle.results() as results:
        report["implementation"]["project"] = results["environment"]["operator"]["name"] = hostile
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(0, f"Operator:  {shown} 0.1.0")
    (bundle.folder / hostile).touch()
    kubeproof("verify", bundle.folder).expect(REJECTED, f"not listed in SHA256SUMS: {shown}\n")


def test_hidden_files_may_come_and_go(kubeproof, bundle):
    (bundle.folder / ".gitattributes").unlink()
    (bundle.folder / ".DS_Store").write_bytes(b"\0")
    kubeproof("verify", bundle.folder, "--key", SAMPLE_KEY).expect(0)


def test_git_keeps_the_line_endings_or_is_named_as_the_cause(kubeproof, bundle, tmp_path):
    def checked_out():
        git = ["git", "-C", bundle.folder, "-c", "core.autocrlf=true", "-c", "core.safecrlf=false"]
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        for words in (["init"], ["add", "--all"], ["checkout-index", "--all", f"--prefix={tmp_path}/copy/"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        return kubeproof("verify", tmp_path / "copy", "--key", SAMPLE_KEY)

    checked_out().expect(0, "authentic")
    (bundle.folder / ".gitattributes").unlink()
    checked_out().expect(REJECTED, "line endings converted to CRLF, as git does with core.autocrlf")
    shutil.copy(tmp_path / "copy/junit.xml", bundle.folder)
    kubeproof("verify", bundle.folder).expect(REJECTED, "junit.xml has had its line endings converted")


def test_what_is_no_folder_is_bad_usage(kubeproof, bundle):
    kubeproof("verify", bundle.folder / "conformance.yaml").expect(4, "is not a folder")
