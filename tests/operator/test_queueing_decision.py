"""The admission decision, against arithmetic of the tests' own."""

from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeproof_operator.queueing.decision import decide
from kubeproof_operator.queueing.snapshot import Candidate, ClusterQueue, Group, Holder, Snapshot

FLAVORS = {"x": {"zone": "a"}, "y": {"zone": "b"}, "plain": {}, "gpu-a": {"zone": "a"}, "gpu-b": {"zone": "b"}}
GROUPS = (Group(frozenset({"cpu", "memory"}), ("x", "y", "plain")), Group(frozenset({"gpu"}), ("gpu-a", "gpu-b")))
SLOTS = [(flavor, resource) for group in GROUPS for flavor in group.flavors for resource in sorted(group.resources)]
QUEUES = ("one", "two")


def snapshot(queues, holders=(), candidates=()):
    local = {("ns", queue.name): queue.name for queue in queues}
    return Snapshot(FLAVORS, {"ns": {"team": "a"}}, {q.name: q for q in queues}, local, [*holders], [*candidates])


def queue(cpu, name="one", **fields):
    groups = (Group(frozenset({"cpu"}), ("x",)),)
    return replace(ClusterQueue(name, groups, Counter({("x", "cpu"): cpu}), {}), **fields)


def candidate(name, cpu=1, priority=0, at=0, queue="one", **fields):
    return replace(Candidate(("ns", name), queue, priority, at, 1, {"cpu": cpu}), **fields)


def holder(name, cpu=1, priority=0, **fields):
    return Holder(("ns", name), "one", priority, "one", Counter({("x", "cpu"): cpu}), **fields)


def as_holder(admission, **fields):
    who, name, usage = admission
    return Holder(who.key, who.local_queue, who.priority, name, usage, **fields)


@st.composite
def snapshots(draw):
    amounts = st.lists(st.integers(0, 4), min_size=len(SLOTS), max_size=len(SLOTS))
    queues = [
        ClusterQueue(name, GROUPS, Counter(dict(zip(SLOTS, draw(amounts), strict=True))), {}, *draw(flags))
        for name, flags in product(QUEUES, [st.tuples(st.booleans(), st.booleans())])
    ]
    holders, candidates = [], []
    for number in range(draw(st.integers(1, 12))):
        name, priority, at = draw(st.tuples(st.sampled_from(QUEUES), st.integers(0, 2), st.integers(0, 3)))
        requests = draw(st.dictionaries(st.sampled_from(["cpu", "memory", "gpu"]), st.integers(1, 3), min_size=1))
        selector = draw(st.sampled_from([{}, {}, {"zone": "a"}, {"zone": "b"}]))
        each = Candidate(("ns", f"w{number}"), name, priority, at, 1, requests, selector)
        options = ways(each, queues[QUEUES.index(name)], usage_of(holders, name))
        if options and draw(st.booleans()):
            state = {"is_leaving": draw(st.integers(0, 4)) == 4, "is_ready": draw(st.booleans())}
            holders.append(as_holder((each, name, options[0]), admitted_at=at, **state))
        else:
            candidates.append(each)
    return snapshot(queues, holders, candidates)


def usage_of(holders, name):
    return sum((each.usage for each in holders if each.cluster_queue == name), Counter())


def ways(who, queue, used):
    """Every choice of flavors that has room and whose zones agree, the preferred first."""
    groups = [group for group in queue.groups if group.resources & who.requests.keys()]
    found = []
    for flavors in product(*(group.flavors for group in groups)):
        zones = {labels["zone"] for labels in (who.selector, *(FLAVORS[name] for name in flavors)) if labels}
        pairs = zip(groups, flavors, strict=True)
        claim = Counter({(f, r): who.requests[r] for g, f in pairs for r in g.resources if r in who.requests})
        if len(zones) <= 1 and all(used[slot] + amount <= queue.quota[slot] for slot, amount in claim.items()):
            found.append(claim)
    return found


def after(state, decision):
    """The admissions are written, and the victims told to leave."""
    admitted, victims = [as_holder(each) for each in decision.admissions], [v.key for v, _ in decision.preemptions]
    holders = [replace(each, is_leaving=True) if each.key in victims else each for each in state.holders] + admitted
    waiting = [each for each in state.candidates if each.key not in {holder.key for holder in admitted}]
    return replace(state, holders=holders, candidates=waiting)


def rank(who):
    return -who.priority, who.queued_at, who.key


@given(snapshots(), st.booleans())
def test_quota_is_never_exceeded_and_everyone_gets_one_answer(state, block):
    decision = decide(state, block_admission=block)
    holders = list(state.holders)
    for who, name, usage in decision.admissions:
        assert name == who.local_queue
        assert usage in ways(who, state.cluster_queues[name], usage_of(holders, name))
        holders.append(as_holder((who, name, usage)))
    answered = [who.key for who, *_ in (*decision.admissions, *decision.waits)]
    assert sorted(answered) == sorted(each.key for each in state.candidates)


@given(snapshots())
def test_what_fits_is_not_starved(state):
    """Once evictions are over, whoever still waits has no room, or stands behind one who has none."""
    for _ in range(30):
        decision = decide(state, block_admission=False)
        if not (decision.admissions or decision.preemptions or any(each.is_leaving for each in state.holders)):
            break
        state = after(state, decision)
        back = [each for each in state.holders if each.is_leaving][:1]  # One at a time, and each asks again.
        again = [
            Candidate(h.key, h.local_queue, h.priority, 0, 1, {r: n for (_, r), n in h.usage.items()}) for h in back
        ]
        state = replace(state, holders=[h for h in state.holders if h not in back], candidates=state.candidates + again)
    else:
        pytest.fail("preemption does not come to rest")
    for name, queue in state.cluster_queues.items():
        waiting = sorted((each for each in state.candidates if each.local_queue == name), key=rank)
        for who in waiting[:1] if queue.is_strict else waiting:
            immovable = [each for each in state.holders if not queue.preempts or each.priority >= who.priority]
            assert ways(who, queue, usage_of(immovable, name)) == []


@given(snapshots())
def test_strict_fifo_admits_a_prefix_of_its_order(state):
    admitted = {who.key for who, *_ in decide(state, block_admission=False).admissions}
    for queue in (each for each in state.cluster_queues.values() if each.is_strict):
        order = [who.key in admitted for who in sorted(state.candidates, key=rank) if who.local_queue == queue.name]
        assert order == sorted(order, reverse=True)


@settings(max_examples=200)
@given(snapshots())
def test_victims_are_lower_and_of_the_same_queue_and_make_enough_room(state):
    decision = decide(state, block_admission=False)
    staying = [each for each in after(state, decision).holders if not each.is_leaving]
    assert len({victim.key for victim, _ in decision.preemptions}) == len(decision.preemptions)
    for victim, who in decision.preemptions:
        queue = state.cluster_queues[who.local_queue]
        assert (queue.preempts, victim.cluster_queue, victim.is_leaving) == (True, queue.name, False)
        assert victim.priority < who.priority
        assert ways(who, queue, usage_of(staying, queue.name))


@given(snapshots())
def test_the_block_admits_the_first_that_fits_and_only_when_all_are_ready(state):
    unblocked = decide(state, block_admission=False).admissions
    expected = unblocked[:1] if all(each.is_ready for each in state.holders) else []
    assert decide(state, block_admission=True).admissions == expected


@given(snapshots(), st.randoms(use_true_random=False))
def test_the_order_of_the_cache_makes_no_difference(state, random):
    shuffled = {field: random.sample(items := getattr(state, field), len(items)) for field in ("holders", "candidates")}
    assert decide(replace(state, **shuffled), block_admission=False) == decide(state, block_admission=False)


@pytest.mark.parametrize(
    ("holders", "needed", "victims"),
    [
        ([holder("low", 2, 1), holder("middle", 2, 2)], 2, ["low"]),
        ([holder("old", 2, admitted_at=1), holder("new", 2, admitted_at=2)], 2, ["new"]),
        ([holder("too-small", 1, 1), holder("enough", 3, 2)], 3, ["enough"]),
        ([holder("a", 2, 1), holder("b", 2, 2)], 3, ["a", "b"]),
        ([holder("leaving", 2, 2, is_leaving=True), holder("low", 2, 1)], 2, []),
        ([holder("low", 2, 1), holder("equal", 2, 9)], 3, []),
    ],
)
def test_the_fewest_and_lowest_are_preempted(holders, needed, victims):
    state = snapshot([queue(4, preempts=True)], holders, [candidate("urgent", needed, 9)])
    assert sorted(victim.key[1] for victim, _ in decide(state, block_admission=False).preemptions) == victims


def test_room_made_for_a_preemptor_is_kept_for_it():
    waiting = [candidate("urgent", 2, 9), candidate("first-victim")]
    state = snapshot([queue(2, preempts=True)], [holder("second-victim", is_leaving=True)], waiting)
    assert decide(state, block_admission=False).admissions == []


def zone(operator, *values):
    return {"matchExpressions": [{"key": "zone", "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("affinity", "flavor"),
    [
        ([zone("In", "b")], "y"),
        ([zone("NotIn", "a", "b")], "plain"),
        ([zone("In", "c"), zone("Exists")], "x"),
        ([{"matchExpressions": [{"key": "disk", "operator": "Exists"}]}], "x"),
    ],
)
def test_required_affinity_rules_out_flavors(affinity, flavor):
    roomy = queue(0, groups=GROUPS, quota=Counter(dict.fromkeys(SLOTS, 1)))
    [(_, _, usage)] = decide(
        snapshot([roomy], [], [candidate("w", affinity=affinity)]), block_admission=False
    ).admissions
    assert usage == {(flavor, "cpu"): 1}


@pytest.mark.parametrize(
    ("its_queue", "who", "reason", "message"),
    [
        (queue(1), candidate("w", queue="nope"), "Inadmissible", "the LocalQueue nope does not exist"),
        (queue(1, stop_policy="Hold"), candidate("w"), "Inadmissible", "one is stopped"),
        (queue(1, groups=(Group(frozenset(), ("z",)),)), candidate("w"), "Inadmissible", "missing flavors: z"),
        (queue(1, namespaces=None), candidate("w"), "Inadmissible", "namespaceSelector"),
        (queue(1, namespaces={"matchLabels": {"team": "b"}}), candidate("w"), "Inadmissible", "does not match ns"),
        (queue(1), candidate("w", requests=None), "Inadmissible", "template cannot be read"),
        (queue(1), candidate("w", requests={"gpu": 1, "pods": 1}), "Pending", "no quota for gpu"),
        (queue(1), candidate("w", 2), "Pending", "large enough"),
    ],
)
def test_a_workload_that_waits_is_told_why(its_queue, who, reason, message):
    [(_, given_reason, given_message)] = decide(snapshot([its_queue], [], [who]), block_admission=False).waits
    assert given_reason == reason
    assert message in given_message
