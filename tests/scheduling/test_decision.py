import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.errors import ClusterError
from kubeproof.scheduling import Decision, Row
from kubeproof.scheduling.deciding import Scorer, decide
from kubeproof.scheduling.decision import OMITTED, annotations, size_of
from kubeproof.scheduling.trace import Attempt

PREFIX = "kube-scheduler-simulator.sigs.k8s.io/"


def decided(selected, **totals):
    attempt = Attempt({"a", "b"}, survivors=["a", "b"], feasible=["a", "b"], totals=totals)
    attempt.scores.update(a={"Fit": 50}, b={"Fit": 60})
    attempt.extender_scores.update(a={"url": 1}, b={"url": 0})
    return decide("pod", selected, attempt, hidden=set(), scorers={"url": Scorer("Mine", 30)}, probes={})


def test_rows_must_add_up_and_the_winner_must_lead():
    assert decided("a", a=80, b=60).nodes["a"].scores == {"Fit": 50, "Mine": 30}
    with pytest.raises(ClusterError, match="the scores of b add up to 60, and its total is 61"):
        decided("a", a=80, b=61)
    with pytest.raises(ClusterError, match="its total is None"):
        decided("a")
    with pytest.raises(ClusterError, match="b has not the highest total"):
        decided("b", a=80, b=60)


def large(feasible, rejected):
    rows = {f"good-{n}": Row(True, ["Fit"], {}, {"Fit": 1000 - n}, 1000 - n) for n in range(feasible)}
    rows |= {f"bad-{n}": Row(False, [], {"Mine": f"trop chargé {n % 30}"}) for n in range(rejected)}
    return Decision("pod", "good-0", None, rows)


@given(st.integers(1, 40), st.integers(0, 40), st.integers(-10, 4000))
def test_annotations_fit_and_account_for_every_node(feasible, rejected, room):
    decision = large(feasible, rejected)
    written = annotations(decision, room)
    assert size_of(written) <= max(room, 0)
    if room >= 300:
        kept = json.loads(written[f"{PREFIX}filter-result"])
        assert list(kept) == list(decision.nodes)[: len(decision.nodes) - int(written[OMITTED])]


def test_a_large_table_is_a_summary_that_counts_every_node():
    lines = str(large(400, 600)).splitlines()
    assert len(lines) < 30
    assert sum(int(line.split()[0]) for line in lines[lines.index("990 more nodes:") + 1 :]) == 990
