import math
from dataclasses import astuple

import pytest

from kubeproof_operator.main import main
from kubeproof_operator.queueing.configuration import read_configuration

NEVER = math.inf
FULL = """\
waitForPodsReady:
  timeout: 1m30s
  recoveryTimeout: 1500ms
  blockAdmission: true
  requeuingStrategy: {timestamp: Creation, backoffLimitCount: 0, backoffBaseSeconds: 2, backoffMaxSeconds: 9}
"""


def text_of(body, version="v1beta2"):
    return f"apiVersion: config.kueue.x-k8s.io/{version}\nkind: Configuration\n{body}"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "queueing.yaml"


@pytest.mark.parametrize(
    ("version", "body", "expected"),
    [
        ("v1beta1", "", None),
        ("v1beta1", "waitForPodsReady: {timeout: 1s}", None),
        ("v1beta1", "waitForPodsReady: {enable: true}", (300, NEVER, True, True, NEVER, 60, 3600)),
        ("v1beta2", "", (1800, 1800, False, True, NEVER, 60, 3600)),
        (
            "v1beta2",
            "waitForPodsReady: {timeout: 1h, recoveryTimeout: 0s}",
            (3600, NEVER, False, True, NEVER, 60, 3600),
        ),
        ("v1beta2", "featureGates: {DisableWaitForPodsReady: true}", None),
        ("v1beta2", FULL, (90, 1.5, True, False, 0, 2, 9)),
    ],
)
def test_each_version_has_its_defaults(file, version, body, expected):
    file.write_text(text_of(body, version))
    settings = read_configuration(file)
    assert (settings and astuple(settings)) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    file.write_text(f"---\n{text_of(FULL)}", encoding=encoding, newline="\r\n")
    assert astuple(read_configuration(file)) == (90, 1.5, True, False, 0, 2, 9)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (text_of("waitForPodsReady: {timout: 3s}"), "waitForPodsReady.timout: no such field"),
        (text_of("waitForPodsReady: {timeout: 3}"), "waitForPodsReady.timeout: expected a duration such as 90s"),
        (text_of("waitForPodsReady: {timeout: 3 s}"), "waitForPodsReady.timeout: expected a duration"),
        (text_of("waitForPodsReady: {timeout: 0s}"), "waitForPodsReady.timeout: Input should be greater than 0"),
        (text_of("waitForPodsReady: {recoveryTimeout: -1s}"), "waitForPodsReady.recoveryTimeout: expected a duration"),
        (text_of("waitForPodsReady: {blockAdmission: 'no'}"), "waitForPodsReady.blockAdmission: Input should be"),
        (text_of("waitForPodsReady: {enable: false}"), "waitForPodsReady.enable: no such field in v1beta2"),
        (text_of("waitForPodsReady: true"), "waitForPodsReady: expected a mapping"),
        (text_of(FULL.replace("Creation", "creation")), "timestamp: Input should be 'Eviction' or 'Creation'"),
        (text_of(FULL.replace("Count: 0", "Count: -1")), "requeuingStrategy.backoffLimitCount: Input should be"),
        (text_of("featureGates: {Other: true}"), "featureGates.Other: Input should be 'DisableWaitForPodsReady'"),
        (text_of(FULL + FULL), "the key 'waitForPodsReady' is repeated"),
        (text_of("", "v2"), "apiVersion: Input should be"),
        (FULL, "kind: Field required"),
        ("", "expected one YAML mapping"),
        (None, "cannot read"),
    ],
)
def test_a_wrong_file_stops_the_operator_with_the_field_named(file, capsys, text, complaint):
    if text is not None:
        file.write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main([f"--queueing-config={file}"])
    assert complaint in capsys.readouterr().err
