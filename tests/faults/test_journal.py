"""The journal of the operator's requests."""

import pytest

from kubeproof.faults.journal import Journal
from kubeproof.faults.request import Request


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize(
    ("code", "answer", "name", "message"),
    [
        (201, b'{"metadata": {"name": "web-x"}}', "web-x", ""),
        (201, b"k8s\0" + field(1, b"type") + field(2, field(1, field(1, b"web-x"))), "web-x", ""),
        (422, b'{"message": "invalid"}', None, "invalid"),
        (422, b"k8s\0" + field(2, b"\x30\xa6\x03" + field(2, b"Failure") + field(3, b"invalid")), None, "invalid"),
        (502, b"k8s\0\x12", None, ""),
    ],
)
def test_the_journal_reads_names_and_refusals(code, answer, name, message):
    journal = Journal()
    for _ in range(2):
        journal.note(Request.of("POST", "/api/v1/namespaces/a/pods"), code, "ip", answer, ['299 - "field \\"x\\""'])
    [request], position = journal.since(1)
    assert (request.namespace, request.name, request.message, request.warnings) == ("a", name, message, ('field "x"',))
    assert journal.since(position) == ([], 2)
