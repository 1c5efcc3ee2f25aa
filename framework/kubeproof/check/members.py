"""What a copy's real pods are doing. A member is one that is meant to keep running."""

from collections import defaultdict

from kubeproof.api import Object, condition, dig, is_terminating, name_of, uid_of
from kubeproof.check.kinds import cannot_start, is_finished, is_ready, owners_of
from kubeproof.check.status import claims_of_readiness, is_at_work
from kubeproof.check.trace import Baseline, Snapshot
from kubeproof.nodes.pod_status import container_statuses

_CRASHES = 3  # A member may well exit once or twice while it waits for another.


def is_member(pod: Object) -> bool:
    is_of_a_job = any(each["kind"] == "Job" for each in owners_of(pod))
    return pod["kind"] == "Pod" and not (is_of_a_job or is_finished(pod))


def members_of(copy: Snapshot) -> list[Object]:
    """Those that are ready, by name."""
    return sorted((pod for pod in copy.pods if is_member(pod) and is_ready(pod)), key=name_of)


def are_members_ready(copy: Snapshot) -> bool:
    """And no Job is under way."""
    return all(is_finished(pod) or (is_member(pod) and is_ready(pod)) for pod in copy.pods)


def member_at(copy: Snapshot, place: int) -> Object | None:
    members = members_of(copy)
    return members[place % len(members)] if members else None


def role_of(pod: Object) -> str:
    """Members that run the same program stand in for each other, whichever workload they belong to."""
    repository, _, name = str(pod["spec"]["containers"][0]["image"]).partition("@")[0].rpartition("/")
    return f"{repository}/{name.partition(':')[0]}".lstrip("/")


def by_role(pods: list[Object]) -> dict[str, list[Object]]:
    roles = defaultdict[str, list[Object]](list)
    for pod in pods:
        roles[role_of(pod)].append(pod)
    return roles


def claims_in_use(copy: Snapshot) -> list[Object]:
    volumes = (volume for pod in copy.pods if is_member(pod) for volume in pod["spec"].get("volumes", []))
    names = {dig(each, "persistentVolumeClaim", "claimName") for each in volumes}
    return sorted((obj for obj in copy.claims if name_of(obj) in names), key=name_of)


def claims_left_behind(before: Snapshot, now: Snapshot) -> list[Object]:
    used = {*map(uid_of, claims_in_use(now))}
    return [each for each in claims_in_use(before) if uid_of(each) not in used]


def restarts_of(pod: Object) -> int:
    return max((each["restartCount"] for each in container_statuses(pod)), default=0)


def keeps_crashing(pod: Object) -> bool:
    return not is_ready(pod) and restarts_of(pod) >= _CRASHES


def is_being_created(pod: Object) -> bool:
    """As while an image is pulled."""
    states = [each.get("state", {}) for each in container_statuses(pod)]
    is_waiting = any(dig(each, "waiting", "reason") in ("ContainerCreating", "PodInitializing") for each in states)
    is_initialized = dig(condition(pod, "Initialized"), "status") == "True"
    return is_waiting and not restarts_of(pod) and (is_initialized or not any("running" in each for each in states))


def is_starting(pod: Object) -> bool:
    """Or doing a Job."""
    waits = {dig(each, "state", "waiting", "reason") for each in container_statuses(pod)}
    is_stuck = cannot_start(pod) or keeps_crashing(pod) or "CreateContainerConfigError" in waits
    return not (is_finished(pod) or is_stuck or (is_member(pod) and is_ready(pod)))


def is_busy(now: Snapshot, baseline: Baseline) -> bool:
    """Real pods work for many seconds without any change that the API server would show."""
    if now.leaving or any(map(is_starting, now.pods)):
        return True
    is_wanted = bool(now.pods and now.sample and not is_terminating(now.sample))
    return is_wanted and are_members_ready(now) and lacks_readiness(now, baseline)


def lacks_readiness(now: Snapshot, baseline: Baseline) -> bool:
    """Its status does not say that it is ready and done, as a sound copy's does."""
    usual, present = ({*claims_of_readiness(each.status, baseline.ready)} for each in (baseline.second, now))
    return not usual <= present or is_at_work(now, baseline.second)


def has_lost_a_member(before: Snapshot, now: Snapshot) -> bool:
    return not {*map(uid_of, members_of(before))} <= {*map(uid_of, members_of(now))}
