"""Secrets inside files, and what redaction must leave fit to read and to run."""

import ast
import base64
import json
import pprint
import shlex
import tomllib
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.api.documents import to_yaml
from kubeproof.debug.redaction import redactor_for, runnable_command, runnable_file, without_secrets
from kubeproof.system.redaction.finding import secrets_in, secrets_in_values
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.system.redaction.shared import SharedSecrets
from tests.debug.test_redaction import encoded, knowing, pod, secret

VALUE = "Zq7xw4Kv9mTb2"
FILES = [
    "[db]\nhost = inner\npassword = @\n",
    "[db]\r\nPassword=@ ; the old one\r\n",
    "db.host=inner\njwt.secret : @\n",
    '[db]\nhosts = ["inner"]\nlogin = { user = "me", api_key = "@" }\n',
    'token = """\n@"""\n',
    "db:\n  host: inner\n  pass: @ # rotate it\n",
    "db:\n  password: |\n    @\n  host: inner\n",
    '{"db": {"host": "inner", "secret" : "@"}}',
    "requirepass @",
    'bind inner\nmasterauth "@"\n',
    "sentinel auth-pass main @\n",
    "machine inner login me password @\n",
    "[the-database]\nappendonly yes\ndefault_pass = @\n",
    "<db><host>inner</host><password>@</password></db>",
    '<db>\n  <Password kind="plain">\n    <![CDATA[@]]>\n  </Password>\n</db>',
    '<db><property name="db.password" value="@"/></db>',
    '<db><entry key="db.password">@</entry></db>',
    "<property>\n<name>fs.secret.key</name>\n<value>@</value>\n</property>",
]


def config_map(file):
    return {"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"app.conf": file}}


def site(**spec):
    return {"kind": "Site", "metadata": {"name": "shop"}, "spec": spec}


def assert_left_alone(redactor, value):
    for text in (to_yaml(value), json.dumps(value), json.dumps(value, indent=2), pprint.pformat(value)):
        assert redactor.text(text) == text


@pytest.mark.parametrize("file", FILES)
def test_a_secret_in_a_file_is_hidden_in_place_and_alone(file):
    body = config_map(file.replace("@", VALUE))
    redactor = knowing(body)
    assert redactor.text(f"inner said {VALUE}") == "inner said [redacted]"
    assert VALUE not in redactor.text(to_yaml(body))


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
def test_a_file_with_a_stand_in_is_left_alone(file, kind):
    redactor, file = Redactor(), file.replace("@", VALUE)
    for body in (
        [config_map(file)] if kind == "ConfigMap" else [secret(file), {"kind": kind, "stringData": {"a": file}}]
    ):
        made = redactor.with_stand_ins(body)
        [text] = made.get("stringData", made.get("data")).values()
        assert VALUE not in (base64.b64decode(text).decode() if kind == "Secret" and "data" in made else text)
        assert_left_alone(redactor, made)
        assert redactor.with_stand_ins(made) == made


@pytest.mark.parametrize(
    ("file", "printed"),
    [
        ("<password>fish&amp;chips</password>", "fish&chips"),
        ('{"password": "fish\\u0026chips"}', "fish&chips"),
        ("password = fish and chips\n", "fish and chips"),
        ("password=fish\\:chips\n", "fish:chips"),
    ],
)
def test_it_is_known_as_its_format_reads_it(file, printed):
    assert knowing(config_map(file)).text(f"<{printed}>") == "<[redacted]>"


def test_a_dump_hides_it_however_short():
    assert without_secrets(config_map("user = me\npassword = 1\n"))["data"]["app.conf"].endswith("= [redacted]\n")


@pytest.mark.parametrize(
    "text",
    [
        "password_encryption = scram-sha-256\npassword_file = pw.txt\nssl_key = /etc/tls/tls.key\n",
        "password = ${DB_PASSWORD}\ntoken = {{ .token }}\nsecret = os.getenv('A')\n",
        "token expired",
        "token: expired",
        "spec.password empty",
        "secretName: db-login\nbypass: cache-one\nkey: colour\n",
        "<password/><user>somebody</user>",
    ],
)
def test_other_settings_are_not_secrets(text):
    assert [*secrets_in(config_map(text))] == []


def test_a_charts_values():
    values = {
        "auth": {"rootPassword": "first-1", "password": {"value": "second-2"}, "pass": 20240229, "user": "keeper"},
        "secrets": {"stripe": "third-3", "name": "vault-one"},
        "config": "[smtp]\npassword = fourth-4\n",
    }
    shown = Redactor(secrets_in_values(values)).text("first-1 second-2 20240229 third-3 fourth-4 keeper vault-one")
    assert shown == "[redacted] " * 5 + "keeper vault-one"


COPIED = {"cluster": "orchard", "user": "app-keeper", "host": "db.example.org", "port": "5432", "zone": "north"}
WRITTEN = site(clusterName="orchard", user="app-keeper", url="https://db.example.org/a", port=5432, rack="north-2")


def test_what_was_written_stays_readable_when_a_secret_holds_it_too():
    redactor = knowing({"kind": "Secret", "stringData": COPIED})
    redactor.keep_readable([WRITTEN])
    assert_left_alone(redactor, WRITTEN)
    assert redactor.with_stand_ins(WRITTEN) == WRITTEN


def test_a_password_does_not_and_nor_does_what_was_written_in_a_secret():
    redactor = knowing(secret("orchard", "password"))
    redactor.keep_readable([WRITTEN, secret("meadow"), pod(TLS_SECRET="pasture"), site(note="db://me:garden@db")])
    assert redactor.text("orchard meadow pasture garden") == " ".join(["[redacted]"] * 4)


def test_what_a_spec_sends_stays_readable_in_every_process_unless_it_looks_generated(tmp_path):
    generated = [VALUE, "9f86d081884c7d659a2f", "aB3$x9!Qz7&k"]
    sender = SharedSecrets(tmp_path)
    sender.received({"kind": "Secret", "stringData": COPIED | {f"p{n}": each for n, each in enumerate(generated)}})
    sender.sent("/apis/example.com/v1/sites", WRITTEN, None)
    sender.sent("/api/v1/pods", {"spec": {"args": generated}}, None)
    sender.sent("/api/v1/namespaces/a/secrets/b", {"stringData": {"p": "meadow"}}, None)
    redactor = Redactor(SharedSecrets(tmp_path).news())
    assert_left_alone(redactor, WRITTEN)
    assert redactor.text(" ".join([*generated, "meadow"])) == " ".join(["[redacted]"] * 4)


def test_kubeproofs_own_words_and_test_values_stay_readable():
    redactor = redactor_for(None)
    redactor.learn(secrets_in([secret("sample"), secret("edited", "password"), secret("child", "password")]))
    assert redactor.text("the edited sample has a child") == "the edited sample has a [redacted]"


def test_a_stand_in_has_the_type_of_its_secret_and_the_same_secret_has_the_same():
    redactor = Redactor()
    spec = {"password": VALUE, "url": f"db://me:{VALUE}@db", "pin": {"password": 1234}, "args": ["--token", "x"]}
    bodies = [secret(VALUE), site(**spec, size=3), pod(DB_PASS=VALUE), {"patch": {"data": {"a": encoded(VALUE)}}}]
    before = json.dumps(bodies)
    made = stored, custom, running, patch = redactor.with_stand_ins(bodies)
    stand_in = custom["spec"]["password"]
    assert (json.dumps(bodies), VALUE in json.dumps(made)) == (before, False)
    assert (stored, running, patch["patch"]["data"]) == (
        secret(stand_in),
        pod(DB_PASS=stand_in),
        {"a": encoded(stand_in)},
    )
    assert (custom["spec"]["url"], custom["spec"]["size"]) == (f"db://me:{stand_in}@db", 3)
    assert custom["spec"]["pin"]["password"] in {*range(1000, 10000)} - {1234}
    assert custom["spec"]["args"][1] not in ("x", stand_in)
    assert_left_alone(redactor, made)


@pytest.mark.parametrize(
    ("parse", "file"),
    [
        (json.loads, '{"db": {"host": "inner-1", "port": 5432, "password": 123456, "token": "a\\"@"}}'),
        (yaml.safe_load, "db:\n  host: inner-1\n  port: 5432\n  password: '@'\n  others:\n  - one\n"),
        (tomllib.loads, '[db]\nhost = "inner-1"\nport = 5432\npassword = "@"\ntls = true\n'),
        (lambda text: [each.tag for each in ElementTree.XML(text)], '<?xml version="1.0"?><a><b c="@">@</b></a>'),
    ],
)
def test_a_file_keeps_its_form(parse, file):
    def form(value):
        return {key: form(each) for key, each in value.items()} if isinstance(value, dict) else type(value)

    file = file.replace("@", VALUE)
    stored, plain = Redactor().with_stand_ins([secret(file), config_map(file)])
    for text in (base64.b64decode(stored["data"]["key"], validate=True).decode(), plain["data"]["app.conf"]):
        assert form(parse(text)) == form(parse(file))
    assert VALUE not in base64.b64decode(stored["data"]["key"]).decode()


@given(st.text(st.characters(codec="utf-8"), max_size=30).map(lambda text: f"s3cr{text}et!9"))
def test_any_password_gets_a_stand_in(value):
    redactor = Redactor()
    made = redactor.with_stand_ins([site(password=value), secret(value, "password")])
    assert "s3cr" not in f"{made} {base64.b64decode(made[1]['data']['password'])}"
    assert_left_alone(redactor, made)


@pytest.mark.parametrize(
    "file", ["a: 1\nb: [@]\n", "a = 1\n# was @\n", "<a><![CDATA[@]]><!-- @ --></a>", "me:@\nyou:@\n", "@=\r\n@=\r\n"]
)
def test_a_file_in_a_secret_loses_its_values_whatever_their_names(file):
    made = Redactor().with_stand_ins(secret(file.replace("@", VALUE)))
    assert VALUE not in base64.b64decode(made["data"]["key"]).decode()


def test_a_plain_value_that_was_left_in_a_secret_is_hidden_once_it_is_a_password():
    redactor = Redactor()
    redactor.keep_readable(WRITTEN)
    stored = [secret("orchard", "cluster"), secret("admin", "user")]
    assert redactor.with_stand_ins(stored) == stored
    assert_left_alone(redactor, stored)
    redactor.learn(secrets_in(secret("orchard", "password")))
    assert redactor.text(f"orchard {encoded('orchard')} password=admin") == "[redacted] [redacted] password=[redacted]"


def test_a_findings_files_and_commands_still_run():
    redactor, manifests = Redactor(), [site(password=VALUE), config_map(f"[db]\n{'a = b' * 20}\npassword = {VALUE}\n")]
    in_yaml = [*yaml.safe_load_all(runnable_file("a.yaml", to_yaml(*manifests), redactor))]
    in_python = runnable_file("a.py", pprint.pformat(manifests), redactor)
    patch = runnable_command(shlex.join(["kubectl", "patch", "-p", json.dumps(manifests[0])]), redactor)
    assert in_yaml == ast.literal_eval(in_python) == redactor.with_stand_ins(manifests) != manifests
    assert json.loads(shlex.split(patch)[-1]) == in_yaml[0]
    assert runnable_file("a.yaml", f"[ {VALUE}", redactor) == "[ [redacted]"
    create = runnable_command(f"kubectl create secret generic a --from-literal=password={VALUE}", redactor)
    assert create == f"kubectl create secret generic a --from-literal=password={in_yaml[0]['spec']['password']}"
