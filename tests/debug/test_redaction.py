import base64
import json
import pprint
import random
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.debug.redaction import without_secrets
from kubeproof.system.redaction.finding import Secret, secrets_in
from kubeproof.system.redaction.names import is_secret_variable
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def secret(value, key="key"):
    return {"kind": "Secret", "metadata": {}, "data": {key: encoded(value)}}


def knowing(*bodies):
    return Redactor(found for body in bodies for found in secrets_in(body))


def pod(**env):
    variables = [{"name": name, "value": value} for name, value in env.items()]
    return {"kind": "Pod", "metadata": {}, "spec": {"containers": [{"env": variables}]}}


@given(st.text(st.characters(codec="utf-8"), max_size=30).map(lambda text: f"s3cr{text}et!9"))
def test_a_value_is_hidden_in_every_form_that_it_is_printed_in(value):
    redactor = knowing(secret(value))
    in_json = json.dumps(value, ensure_ascii=False)
    literals = (repr(value), json.dumps(value), in_json, json.dumps(in_json, ensure_ascii=False), repr(value.encode()))
    for form in (value, *literals, quote(value), quote(value, safe=""), quote_plus(value)):
        shown = redactor.text(f"before {form} after")
        assert "s3cr" not in shown
        assert "9" not in shown
    assert redactor.text(f"<{encoded(value)}>") == "<[redacted]>"


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("p%40ss%2fw%26rd%3c1", "[redacted]"),
        ("p%40ss%2Fw&rd%3C1", "[redacted]"),
        (r'"p@ss/w\u0026rd\u003c1"', '"[redacted]"'),
        ("p@ss/w&amp;rd&lt;1", "[redacted]"),
        ("map[p:[112 64 115 115 47 119 38 114 100 60 49]]", "map[p:[redacted]]"),
        (b"p@ss/w&rd<1".hex(), "[redacted]"),
        (encoded("me:p@ss/w&rd<1"), "bWU6[redacted]"),
    ],
)
def test_other_programs_encodings_are_known(printed, shown):
    assert knowing(secret("p@ss/w&rd<1")).text(printed) == shown


def test_a_binary_value_is_hidden():
    data = bytes(range(200, 232))
    redactor = knowing({"kind": "Secret", "data": {"key": base64.b64encode(data).decode()}})
    assert redactor.text(f"{data} {base64.b64encode(data)}") == "b'[redacted]' b'[redacted]'"


@pytest.mark.parametrize("seed", range(40))
def test_nothing_is_left_of_a_piece_or_of_the_ends_of_a_shortened_value(seed):
    chance = random.Random(seed)
    values = ["".join(chance.choices(string.ascii_letters, k=chance.randint(20, 300))) for _ in range(10)]
    redactor = knowing(*map(secret, values))
    for value in values:
        head, tail = chance.randint(8, 19), chance.randint(8, 19)
        start = chance.randint(0, len(value) - 19)
        padding = " " * chance.randint(2000, 2060)  # Across the end of a chunk.
        assert redactor.text(f"{padding}<{value}>") == f"{padding}<[redacted]>"
        assert redactor.text(f"'{value[:head]}...{value[-tail:]}'") == "'[redacted]...[redacted]'"
        assert redactor.text(f"'{value[:4]}...{value[-4:]}'") == "'[redacted]...[redacted]'"
        assert redactor.text(f"a {value[start : start + chance.randint(19, 40)]} b") == "a [redacted] b"


def test_values_made_of_each_others_parts_are_all_hidden():
    values = [f"{left * 12}{right * 12}" for left in "abc" for right in "xyz"]
    assert knowing(*map(secret, values)).text(" ".join(values)) == " ".join(["[redacted]"] * 9)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("'me:correct...y-staple@db' ... fine", "'me:[redacted]...[redacted]@db' ... fine"),
        ("E     - taple@db-one\nE     + taple@db-two", "E     - [redacted]@db-one\nE     + [redacted]@db-two"),
        ("E     + one:correct-h", "E     + one:[redacted]"),
        ("E     +  b'staple')", "E     +  b'[redacted]')"),
        (f"  | {'x' * 292} correct", f"  | {'x' * 292} [redacted]"),
        ("that is correct", "that is correct"),
    ],
)
def test_a_short_piece_is_hidden_where_a_value_was_cut(text, shown):
    assert knowing(secret("correct-horse-battery-staple")).text(text) == shown


def test_a_passphrase_is_hidden_when_it_is_wrapped_or_cut_between_words():
    phrase = "seven purple walruses juggle eleven frozen turnips beneath yonder crooked lighthouse every thursday"
    shown = knowing(secret(phrase, "passphrase")).text(f'{pprint.pformat(phrase, width=40)} "seven purple ...')
    assert not [word for word in phrase.split() if word in shown]


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer @",
        "Authorization: Basic @",
        "token eyJhbGciOiJSUzI1.eyJhdWQiOlsiaHR0.@",
        "-----BEGIN EC PRIVATE KEY-----\n@\n-----END EC PRIVATE KEY-----",
        "-----BEGIN EC PRIVATE KEY-----\\n@",
        "dial postgres://me:@%40db:5432/app",
        "dial redis://:@%40db",
        "dial me:@%40tcp(db:3306)/app",
        "GET https://db/login?user=me&password=@&next=1",
        "run --password=@ --verbose",
        "run --db-password @ --verbose",
        "run --encryption-key='a @'",
        "['run', '--token', '@']",
        "DB_PASS=@ run",
        "ENCRYPTION_KEY: @",
        '{"level":"info","clientSecret":"@"}',
        r'{"msg":"{\"password\":\"@\"}"}',
        "{'name': 'DB_PASS', 'value': '@'}",
        "EnvVar{Name:DB_PASS,Value:@,ValueFrom:nil,}",
        "İ password=@",
    ],
)
def test_some_secrets_are_known_by_their_shape(text):
    shown = Redactor().text(text.replace("@", "abcdef1234567890").replace("%40", "@"))
    assert "[redacted]" in shown
    assert "abcdef" not in shown
    assert "7890" not in shown
    assert Redactor().text(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        'secretName: db-credentials, "secret": "default/db-credentials", tlsSecret: my-tls-1',
        "{'key': 'node.kubernetes.io/not-ready', 'topologyKey': 'kubernetes.io/hostname'}",
        "BYPASS=cache-1 COMPASS=north-1 PWD=/home/me SECRET_NAME=db-1 TOKEN_FILE=token-1 TOPOLOGY_KEY=zone-1",
        "--password-file=pw.txt --tls-secret=my-tls-1 --token --verbose --tls-key=/etc/tls/tls.key",
        "invalid token: expired; failed to get secret: not found; the password is wrong",
        "bearer authentication failed, and Basic authentication too",
        "data.DB_PASS: wanted nothing, seen nothing; automountServiceAccountToken: false; password == other",
        'https://example.com:8443/a@b {"url":"http://db:80","mail":"me@example.com"} image@sha256:abc',
        "postgres://me:$(DB_PASS)@db --password=$(DB_PASS)",
    ],
)
def test_what_only_speaks_of_secrets_is_left(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    "name",
    [
        "ENCRYPTION_KEY",
        "DB_PASS",
        "PGPASSWORD",
        "MYSQL_PWD",
        "apiKey",
        "db.password",
        "SECRET_KEY_BASE",
        "AWS_ACCESS_KEY_ID",
    ],
)
def test_a_variable_named_like_a_password_is_learnt(name):
    for body in (pod(**{name: "hunter22"}), {"kind": "ConfigMap", "data": {name: "hunter22"}}):
        assert knowing(body).text("hunter22 yellow") == "[redacted] yellow"


@pytest.mark.parametrize(
    "name",
    [
        "BYPASS",
        "PASSTHROUGH",
        "KEYBOARD",
        "key",
        "secretName",
        "TOKEN_TTL",
        "PUBLIC_KEY",
        "topologyKey",
        "PWD",
        "OLDPWD",
        "TOKENIZER",
    ],
)
def test_other_variables_are_not(name):
    assert not is_secret_variable(name)


def test_references_in_an_object_are_not_learnt():
    spec = {
        "tolerations": [{"key": "dedicated", "value": "batch-jobs"}],
        "volumes": [{"name": "token", "secret": {"secretName": "db-credentials"}}],
        "env": [{"name": "DB_PASS", "valueFrom": {"secretKeyRef": {"name": "db-credentials", "key": "the-entry"}}}],
        "topologyKey": "example.com/rack",
        "passwordSecret": "db-credentials",
    }
    assert [*secrets_in({"kind": "Widget", "spec": spec})] == []
    assert [*secrets_in(pod(GOOGLE_APPLICATION_CREDENTIALS="/var/run/key.json", DB_PASS="$(OTHER)"))] == []


def test_common_words_and_names_stay_readable():
    values = {"a": "true", "b": "postgres", "c": "5432", "d": "read", "e": "shop-db", "f": "db.shop-1a2b3c4d5e6f.svc"}
    redactor = knowing({"kind": "Secret", "stringData": values})
    redactor.names |= {"shop-db", "shop-db-0"}
    text = "true postgres 12:00:01.154321 already shop-db-0 in shop-1a2b3c4d5e6f"
    assert redactor.text(text) == text
    assert redactor.text("read db.shop-1a2b3c4d5e6f.svc:5432") == "[redacted] [redacted]:[redacted]"


def test_a_password_is_hidden_even_if_an_object_has_its_name():
    redactor = knowing(secret("shop-db", "password"))
    redactor.names.add("shop-db")
    assert redactor.text("as shop-db") == "as [redacted]"


@pytest.mark.parametrize("write", [lambda data: "".join(f"{k}: {v}\n" for k, v in data.items()), json.dumps])
def test_a_file_in_a_secret_is_hidden_whole_and_by_its_values_but_not_by_its_keys(write):
    file = write({"apiVersion": "v1", "kind": "Config", "namespace": "default", "pass": "hunter2", "id": "a1b2c3d4e5"})
    redactor = knowing(secret(file))
    assert redactor.text(f"<{file.strip()}> hunter2 a1b2c3d4e5") == "<[redacted]> [redacted] [redacted]"
    other = write({"apiVersion": "v1", "kind": "Pod", "metadata": "", "namespace": "default"})
    assert redactor.text(other) == other


def test_a_password_in_a_url_or_an_argument_is_hidden_alone_too():
    container = {"args": ["--password=first-1", "--token", "second-2", "--url=db://me:third%2F3@db"]}
    assert knowing({"kind": "Pod", "spec": container}).text("first-1 second-2 third/3") == " ".join(["[redacted]"] * 3)


def test_what_is_compared_with_a_secret_is_one():
    redactor = knowing(secret("hunter22"))
    redactor.learn_compared({"p": b"hunter22", "colour": "yellow"}, {"p": b"swordfish", "colour": "purple"})
    assert redactor.text("swordfish yellow purple") == "[redacted] yellow purple"


@pytest.mark.parametrize(
    "data", [None, 7, ["hunter22"], {"key": None}, {"key": {"a": 1}}, {"key": "\ud800 é!"}, {1: 2}]
)
def test_a_malformed_body_is_no_obstacle(data):
    for kind in ("Secret", "ConfigMap", "SecretList", None, ["Secret"]):
        assert knowing({"kind": kind, "data": data, "items": data, "metadata": data}).text("fine") == "fine"


def test_a_body_that_contains_itself_is_searched_once():
    body = pod(DB_PASS="hunter22")
    body["spec"]["again"] = body
    assert [found.value for found in secrets_in(body)] == ["hunter22"]


@pytest.mark.parametrize(
    ("resource", "path", "value", "expected"),
    [
        ("secrets", "/data/p", encoded("hunter22"), ["hunter22"]),
        ("secrets", "/stringData", {"p": "hunter22"}, ["hunter22"]),
        ("secrets", "/metadata/labels/colour", "yellow", []),
        ("configmaps", "/data/DB_PASS", "hunter22", ["hunter22"]),
        ("configmaps", "/data/colour", "yellow", []),
        ("pods", "/spec/containers/0/env/0/value", "hunter22", ["hunter22"]),
        ("pods", "/spec/containers/0/env/1/value", "yellow", []),
        ("pods", "/spec/containers/0/env/2/value", "who-knows", ["who-knows"]),
        ("pods", "/spec/containers/0/env/-", {"name": "API_KEY", "value": "hunter22"}, ["hunter22"]),
    ],
)
def test_a_json_patch_is_searched(tmp_path, resource, path, value, expected):
    patch = [{"op": "add", "path": path, "value": value}]
    SharedSecrets(tmp_path).sent(f"/api/v1/namespaces/secrets/{resource}/name", patch, pod(DB_PASS="old", COLOUR="red"))
    assert [found.value for found in SharedSecrets(tmp_path).news() if isinstance(found, Secret)] == expected


def test_the_shared_file_tells_each_reader_once_and_waits_for_a_whole_line(tmp_path):
    writer, reader = SharedSecrets(tmp_path), SharedSecrets(tmp_path)
    writer.add([Secret("one\n\udcff", True)])
    [file] = tmp_path.iterdir()
    with file.open("a", buffering=1) as other:
        print('[["two", ', end="", file=other, flush=True)
        assert [*reader.news()] == [Secret("one\n\udcff", True)]
        print("false]]", file=other)
    assert [*reader.news()] == [Secret("two", False)]
    assert file.stat().st_mode & 0o077 == 0


def test_a_shown_object_loses_its_secrets_however_short():
    shown = without_secrets(secret("1") | {"metadata": {"annotations": {"last-applied": "1"}}})
    assert (shown["data"], shown["metadata"]["annotations"]) == ({"key": "[redacted]"}, {"last-applied": "[redacted]"})
    assert without_secrets(pod(DB_PASS="1", BYPASS="1")) == pod(DB_PASS="[redacted]", BYPASS="1")
    config_map = {"kind": "ConfigMap", "metadata": {}, "data": {"DB_PASS": "1", "BYPASS": "1"}}
    assert without_secrets(config_map)["data"] == {"DB_PASS": "[redacted]", "BYPASS": "1"}


def test_a_name_in_a_secret_does_not_hide_its_words_elsewhere():
    redactor = Redactor([Secret("elasticsearch-sample-es-0", False), Secret("correcthorse-battery", True)])
    assert redactor.text("pull example.com/elasticsearch:9 for elasticsearch-sample-es-0") == (
        "pull example.com/elasticsearch:9 for [redacted]"
    )
    assert "correcthorse" not in redactor.text("it starts with correcthorse")
