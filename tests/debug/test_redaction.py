import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.debug.redaction import Redactor, without_secrets


def secret(value):
    return {"kind": "Secret", "metadata": {}, "data": {"key": base64.b64encode(value.encode()).decode()}}


@given(st.text(st.characters(codec="utf-8")).map(lambda text: f"s3cr{text}et!"))
def test_a_value_is_hidden_in_every_form_that_it_is_printed_in(value):
    redactor = Redactor()
    redactor.learn_from(secret(value))
    for form in (value, repr(value), json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value.encode())):
        assert "s3cr" not in redactor.text(f"before {form} after")
    assert redactor.text(f"<{secret(value)['data']['key']}>") == "<[redacted]>"


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer abcdef123456",
        "token eyJhbGciOiJSUzI1.eyJhdWQiOlsiaHR0.abcdef123456",
        "-----BEGIN EC PRIVATE KEY-----\nabcdef123456\n-----END EC PRIVATE KEY-----",
    ],
)
def test_tokens_and_keys_are_known_by_their_shape(text):
    assert "abcdef123456" not in Redactor().text(text)


def test_the_ends_of_a_shortened_value_are_hidden():
    redactor = Redactor()
    redactor.learn("correct-horse-battery-staple")
    assert redactor.text("'me:correct...y-staple@db' ... fine") == "'me:[redacted]...[redacted]@db' ... fine"


def test_only_sensitive_environment_variables_are_learnt():
    env = [{"name": "DB_PASSWORD", "value": "hunter22"}, {"name": "COLOUR", "value": "yellow"}]
    redactor = Redactor()
    redactor.learn_from({"kind": "Pod", "spec": {"containers": [{"env": env}]}})
    assert redactor.text("hunter22 yellow") == "[redacted] yellow"


def test_a_shown_secret_keeps_only_its_keys():
    shown = without_secrets(secret("1") | {"metadata": {"annotations": {"last-applied": "1"}}})
    assert (shown["data"], shown["metadata"]["annotations"]) == ({"key": "[redacted]"}, {"last-applied": "[redacted]"})
