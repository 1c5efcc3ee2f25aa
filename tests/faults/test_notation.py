import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.errors import BadInput
from kubeproof.faults.fault import KINDS, Fault
from kubeproof.faults.request import Request


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("kill at create pods 2", "The operator was killed just after its 2nd create of pods, and started again."),
        ("kill at silence 3", "The operator was killed 0.7 s into its 3rd silence, and started again."),
        ("kill", "The operator was killed, and started again."),
        (" lost-reply  at write 11", "The operator's 11th write was carried out, and its reply was lost."),
        ("500 at list pods", "The operator's 1st list of pods was answered with 500, and not carried out."),
        (
            "hold pods at update jobs/status 23 for 1.5",
            "The operator's watch of pods was held back for 1.5 s from its 23rd update of jobs/status on.",
        ),
        ("expire formats", "The operator's watch of formats lost its events, and expired with 410 Gone."),
    ],
)
def test_a_fault_is_named_in_one_sentence(text, sentence):
    assert Fault.parse(text).sentence == sentence


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is not a fault"),
        ("kill at create Pod", "in lower case"),
        ("kill at create pods 0", "is not a fault"),
        ("explode", "the kinds are"),
        ("500 at post pods", "the verbs are"),
        ("500", "must name a request"),
        ("500 pods", "after 'at'"),
        ("hold for 1", "must name the watch"),
        ("409 at create pods", "can meet a conflict"),
        ("kill for 3", "last for a time"),
        ("pause", "needs a time"),
        ("hold pods for 0", "needs a time"),
    ],
)
def test_a_wrong_fault_is_refused_with_the_cause(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        Fault.parse(text)


@given(
    st.sampled_from(KINDS),
    st.sampled_from(["", "pods", "attachments"]),
    st.sampled_from(["", "at write", "at update jobs/status 3", "at delete fortunes", "at patch 2"]),
    st.sampled_from(["", "for 2", "for 0.25"]),
)
def test_what_a_finding_prints_is_read_back_as_the_same_fault(kind, watch, trigger, span):
    try:
        fault = Fault.parse(f"{kind} {watch} {trigger} {span}")
    except BadInput:
        return
    assert Fault.parse(str(fault)) == fault


@pytest.mark.parametrize(
    ("line", "verb", "resource", "is_work"),
    [
        ("GET /api/v1/pods?limit=500", "list", "pods", False),
        ("GET /api/v1/namespaces/a/pods?watch=true", "watch", "pods", False),
        ("GET /api/v1/pods?watch=False", "list", "pods", False),
        ("GET /apis/batch/v1/watch/namespaces/a/jobs", "watch", "jobs", False),
        ("GET /api/v1/namespaces/a", "get", "namespaces", False),
        ("PUT /api/v1/namespaces/a/finalize", "update", "namespaces/finalize", True),
        ("PATCH /apis/batch/v1/namespaces/a/jobs/b/status", "patch", "jobs/status", True),
        ("DELETE /api/v1/namespaces/a/pods", "deletecollection", "pods", True),
        ("DELETE /api/v1/nodes/a", "delete", "nodes", True),
        ("POST /api/v1/namespaces/a/pods?dryRun=All", "create", "pods", False),
        ("POST /apis/events.k8s.io/v1/namespaces/a/events", "create", "events", False),
        ("PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/b", "update", "leases", False),
        ("PUT /apis/dhcp.example.com/v1/namespaces/a/leases/b", "update", "leases", True),
        ("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", "create", "subjectaccessreviews", False),
        ("GET /apis/batch/v1", "get", "/apis/batch/v1", False),
        ("GET /version", "get", "/version", False),
        ("GET /", "get", "/", False),
    ],
)
def test_requests_are_named_as_the_api_server_names_them(line, verb, resource, is_work):
    request = Request.of(*line.split())
    assert (request.verb, request.resource, request.is_work) == (verb, resource, is_work)
