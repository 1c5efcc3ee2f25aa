import json
from pathlib import Path

import pytest

from kubeproof.api.documents import manifests_in, parse_documents, read_manifests, to_yaml
from kubeproof.errors import BadInput

CLEAN = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: café\ndata:\n  text: |\n    one\n    two\n"
OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "café"}, "data": {"text": "one\ntwo\n"}}
SAVED_AS = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "empty documents": f"---\n# nothing\n---\n{CLEAN}---\n".encode(),
    "json": json.dumps(OBJECT, indent="\t").encode(),
    "list": to_yaml({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}).encode(),
    "anchors": CLEAN.replace("  name: café", "  <<: &base {name: café}").encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(how, tmp_path):
    (tmp_path / "my file.yaml").write_bytes(SAVED_AS[how])
    assert read_manifests(tmp_path / "my file.yaml") == [OBJECT]


def test_a_folder_is_read_in_order_and_other_files_are_passed_over(tmp_path):
    for name in ("b.YML", "a.json", "README.md"):
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": name}))
    (tmp_path / "folder.yaml").mkdir()
    assert [obj["kind"] for obj in read_manifests(tmp_path)] == ["a.json", "b.YML"]


def test_scalars_and_keys_are_kubectls():
    text = b"{at: 22:30, rate: 1e-4, mode: 0o644, old: 0644, flag: y, whole: 2.0, on: 1, 1.10: 2, 80: 3, list: [s3:]}"
    values = {"at": "22:30", "rate": 0.0001, "mode": 420, "old": 420, "flag": True, "whole": 2}
    assert repr(parse_documents(text, "x")) == repr([values | {"true": 1, "1.1": 2, "80": 3, "list": ["s3:"]}])


def test_documents_that_kubectl_would_not_separate_are_never_dropped():
    with pytest.raises(BadInput, match="would drop this document"):
        parse_documents(b"a: 1\r---\rb: 2\r", "x", strict=False)


def test_an_alias_is_a_copy():
    [document] = parse_documents(b"a: &shared {b: [1]}\nc: *shared", "x")
    document["a"]["b"].clear()
    assert document["c"] == {"b": [1]}


def test_an_exported_object_loses_its_version_and_the_callers_copy_does_not():
    exported = OBJECT | {"metadata": {"name": "café", "resourceVersion": "7"}}
    assert list(manifests_in([exported], "x")) == [OBJECT]
    assert exported["metadata"]["resourceVersion"] == "7"


def test_dates_stay_text():
    assert parse_documents(b"day: 2024-01-02\nsign: =", "x") == [{"day": "2024-01-02", "sign": "="}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no objects"),
        (b"kind: Pod\n  name: x\n", "line 2: not valid YAML"),
        (b"apiVersion: v1\nkind: Pod\nkind: Node\n", "line 3: not valid YAML: the key 'kind' is repeated"),
        (b"apiversion: v1\nkind: Pod\n", "apiVersion is missing; the keys are apiversion, kind"),
        (b"apiVersion: v1\nkind: Pod\n---\n- a\n", "document 2: expected an object"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: web\n", "metadata must be a mapping"),
        (CLEAN.encode("cp1252"), "not valid YAML"),
        (b"a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"---\na: 1\n---\n\nb: [\n", "line 6: not valid YAML"),
        (b"a: 1\r\n---\r\nb: 1\r\nb: 2\r\n", "line 4: not valid YAML: the key 'b' is repeated"),
        (b"a: 1\n---\nb: \x01\n", "line 3: not valid YAML: unacceptable character"),
        (b"a:\n\tb: 1\n", "line 2: .* not tabs"),
        (b"```yaml\na: 1\n```\n", "line 1: .* remove the ``` lines"),
        ("a:\xa01\nb: 2\n".encode(), "line 1: .* no-break space"),
        (b'// saved\n{\n"a": 1\n}', "line 3: .* has // comments"),
        (b"a: 1\n--- {b: 2}\n", "line 2: .* only a comment after ---"),
        (b"a: 1\n...\nb: 2\n", "line 3: not valid YAML"),
        (b"a: &a 1\n---\nb: *a\n", "line 3: .* no &a before"),
        (b"a:\n  b: .inf\n", "line 2: .* put it in quotes"),
        (b'{\n"a": 1,\n"a": 2}\n{}', "line 3: not valid JSON: the key 'a' is repeated"),
        (b'{}\n{}\n{"a": 1,\n}', "line [34]: not valid JSON"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {name: n}", "metadata.name must be text, and is False"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {labels: [a]}", "metadata.labels must be a mapping"),
        (b"apiVersion: v1\nkind: List\nitems: [{metadata: {}}]", r"items\[0\]: apiVersion is missing"),
        (b"apiVersion: v1\nkind: List\nitems: 3", "items must be a list"),
        (b"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: List, items: []}]", "no list inside a list"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "wrong.yaml").write_bytes(content)
    with pytest.raises(BadInput, match=rf"wrong\.yaml.*{message}"):
        read_manifests(tmp_path / "wrong.yaml")


def doubled(times):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))


def chained(times):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(times))


ENDLESS = {
    "brackets": ("[" * 201 + "]" * 201, "nested more than 200 deep"),
    "a million brackets": ("[" * 10**6, "nest"),  # Some builds of libyaml refuse it themselves.
    "dashes": ("- " * 10**5 + "x", "nested more than 200 deep"),
    "a chain of aliases": (chained(5000), "nested more than 200 deep"),
    "doubling aliases": (doubled(90), "aliases stand for more than 1,000,000"),
    "a long text repeated": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 1000}]", "aliases stand for more"),
    "aliases in many documents": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 60}]\n---\n" * 2, "aliases stand for more"),
    "JSON": ('{"a":' * 201 + "1" + "}" * 201, "nested more than 200 deep"),
    "JSON beyond the stack": ('{"a":' * 10**5, "nested more than 200 deep"),
    "a cycle": ("a: &a {b: [*a]}", r"\*a stands inside what it names"),
}


@pytest.mark.parametrize("how", ENDLESS)
def test_endless_yaml_is_refused(how):
    content, message = ENDLESS[how]
    with pytest.raises(BadInput, match=rf"line \d+: .*{message}"):
        parse_documents(content.encode(), "endless.yaml")


def test_yaml_within_the_limits_is_read():
    for content in ("[" * 200 + "]" * 200, chained(198), doubled(15)):
        assert len(parse_documents(content.encode(), "large.yaml")) == 1


def test_a_file_without_end_is_refused():
    with pytest.raises(BadInput, match="larger than 64 MiB"):
        read_manifests(Path("/dev/zero"))
