"""Reading a project's examples."""

import pytest

from kubeproof.check.generation.examples import read_examples
from kubeproof.errors import BadTarget

SITE = "apiVersion: example.com/v1\nkind: Site\nmetadata: {name: a}\nspec: {title: é}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_folder_is_searched_for_the_samples_kinds_whatever_else_it_holds(tmp_path, encoding):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/site.YML").write_text(f"{SITE}---\nkind: Other\n---\n[Site]\n", encoding, newline="\r\n")
    (tmp_path / "chart.yaml").write_text("kind: Site\n{{- if .Values.a }}\n: [")
    (tmp_path / "odd.json").write_text('{"kind": {"is": "Site"}}')
    assert [each["spec"] for each in read_examples([tmp_path], {"Site"})] == [{"title": "é"}]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(None, "cannot read"), ("a: [", "not valid YAML"), (SITE.replace("Site", "Other"), "it has no Site")],
)
def test_a_file_that_is_named_must_be_an_example(tmp_path, text, complaint):
    if text:
        (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(BadTarget, match=complaint):
        read_examples([tmp_path / "a.yaml"], {"Site"})
