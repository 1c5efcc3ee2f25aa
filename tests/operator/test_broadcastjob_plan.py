from hypothesis import given
from hypothesis import strategies as st

from kubeproof.api import name_of, timestamp
from kubeproof.nodes.taints import can_reach
from kubeproof_operator.broadcastjob.eligibility import eligible_nodes
from kubeproof_operator.broadcastjob.plan import plan

NOW = 1_000_000
POD_SPEC = {"restartPolicy": "Never", "containers": [{"name": "main"}]}
NAMES = st.sets(st.sampled_from("abcdef"))
EFFECTS = st.sampled_from(["NoSchedule", "NoExecute", "PreferNoSchedule"])
TAINTS = st.fixed_dictionaries({"key": st.sampled_from("xy"), "effect": EFFECTS}, optional={"value": st.just("1")})
TOLERATIONS = st.fixed_dictionaries(
    {"key": st.sampled_from("xy")}, optional={"value": st.just("1"), "effect": EFFECTS}
) | st.fixed_dictionaries({"operator": st.just("Exists")}, optional={"key": st.sampled_from("xy"), "effect": EFFECTS})


def node(name, cpu="1", **spec):
    return {"metadata": {"name": name}, "spec": spec, "status": {"allocatable": {"pods": "10", "cpu": cpu}}}


def pod(on, phase):
    metadata = {"name": f"{on}-{phase}", "creationTimestamp": timestamp(0)}
    return {"metadata": metadata, "spec": POD_SPEC | {"nodeName": on}, "status": {"phase": phase}}


def job(status=None, **spec):
    return {"spec": {"template": {"spec": POD_SPEC}, "failurePolicy": {"type": "Continue"}, **spec}, "status": status}


@given(
    nodes=NAMES,
    phases=st.dictionaries(st.sampled_from("abcdef"), st.sampled_from(["Pending", "Running", "Succeeded", "Failed"])),
    pending=NAMES,
    in_doubt=NAMES,
    parallelism=st.integers(0, 7),
)
def test_it_fills_its_parallelism_and_never_doubles_a_node(nodes, phases, pending, in_doubt, parallelism):
    pods = [pod(on, phase) for on, phase in phases.items()]
    todo = plan(job(parallelism=parallelism), pods, [node(name) for name in sorted(nodes)], pending, NOW, in_doubt)
    running = {on for on in nodes if phases.get(on) in ("Pending", "Running")}
    free = nodes - phases.keys() - pending
    assert set(todo.create_on) <= free
    assert len(todo.create_on) == min(len(free), max(0, parallelism - len(running | (pending - phases.keys()))))
    if todo.status["phase"] == "running":
        assert todo.status["active"] == len(running | (pending - phases.keys() - in_doubt))
    assert (todo.status["phase"] == "completed") == (bool(nodes) and not running and nodes <= phases.keys())


@given(st.lists(TAINTS, max_size=3), st.lists(TOLERATIONS, max_size=3), st.booleans())
def test_the_operator_and_the_harness_read_taints_alike(taints, tolerations, cordoned):
    tainted = node("a", taints=taints, unschedulable=cordoned)
    assert bool(eligible_nodes(POD_SPEC | {"tolerations": tolerations}, [tainted])) == can_reach(tolerations, tainted)


def test_room_is_counted_as_the_scheduler_counts_it():
    def wanting(cpu, **more):
        return {"resources": {"limits": {"cpu": cpu}}, **more}

    spec = {"initContainers": [wanting("500m", restartPolicy="Always"), wanting("2")], "containers": [wanting("1")]}
    assert eligible_nodes(spec, [node("small", "2499m"), node("fits", "2.5")]) == ["fits"]


def test_timers_come_from_stored_times_so_a_restart_loses_none():
    running = job({"startTime": timestamp(NOW - 7)}, completionPolicy={"activeDeadlineSeconds": 10})
    assert plan(running, [], [node("a")], set(), NOW).wake_after == 3
    assert plan(running, [], [node("a")], set(), NOW + 3).status["phase"] == "failed"
    done = job(
        {"phase": "completed", "completionTime": timestamp(NOW)}, completionPolicy={"ttlSecondsAfterFinished": 5}
    )
    assert [plan(done, [], [], set(), NOW + late).delete_job for late in (4, 5)] == [False, True]


def test_of_two_pods_on_a_node_the_finished_one_is_kept():
    todo = plan(job(), [pod("a", "Running"), pod("a", "Succeeded")], [node("a"), node("b")], set(), NOW)
    assert [name_of(each) for each in todo.delete] == ["a-Running"]
