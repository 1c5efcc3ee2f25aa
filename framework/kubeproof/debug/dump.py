"""The evidence about one failed spec."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubeproof.api import ApiError, Object, dig, name_of, namespace_of, uid_of
from kubeproof.api.documents import to_yaml
from kubeproof.debug.diagnosis import likely_causes
from kubeproof.debug.redaction import without_secrets
from kubeproof.debug.timeline import concerns, moments_of, timeline
from kubeproof.faults.traffic import Traffic
from kubeproof.kube.context import SpecContext
from kubeproof.kube.operator import Operator
from kubeproof.nodes.container_status import is_simulated
from kubeproof.nodes.pod_status import container_statuses
from kubeproof.supervisor.leftovers import find_objects
from kubeproof.system.redaction.redactor import Redactor
from kubeproof_reports.output import OPERATOR_LINES
from kubeproof_reports.results import Moment, Requests

_CONTAINER_LOGS = 20
_CONTAINER_LOG_LINES = 1000


class Dump:
    """What an after-failure hook is given. Everything is redacted when it is written."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.causes: list[str] = []
        self.problems: list[str] = []
        self.moments: list[Moment] = []

    def attach(self, name: str, text: str) -> None:
        """Add a file to the spec's failure folder and to its Allure result."""
        self.files[safe_name(name)] = text

    def suspect(self, cause: str) -> None:
        """Add a likely cause to the failure's screen."""
        self.causes.append(cause)

    @contextmanager
    def gathering(self, what: str) -> Iterator[None]:
        """A part of the dump that fails is noted, and never hides the failure."""
        try:
            yield
        except Exception as error:
            self.problems.append(f"{what}: {type(error).__name__}: {error}")


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._")[-120:] or "unnamed"


def gather(
    dump: Dump, operator: Operator, context: SpecContext, redactor: Callable[[], Redactor], failed_at: float
) -> None:
    """`redactor` gives one that knows all that has been read by then."""
    objects: list[Object] = []
    events: list[Object] = []
    log = ""
    with dump.gathering("the timeline"):
        dump.moments = moments_of(context, failed_at)
        dump.attach("timeline.txt", timeline(context, dump.moments))
    with dump.gathering("the operator's log"):
        if context.reservation.facts.operator:
            dump.attach("operator.log", log := operator.log())
    if context.traffic:
        dump.attach("requests.txt", _requests(context.traffic))
    with dump.gathering("the objects"):
        objects = _objects(context)
        dump.attach("objects.yaml", _as_yaml(objects, redactor()))
    with dump.gathering("the nodes"):
        nodes = [node for node in context.client.list("v1/Node") if concerns(context, node)]
        dump.attach("nodes.yaml", _as_yaml(nodes, redactor()))
    with dump.gathering("the events"):
        events = [event for namespace in context.all_namespaces for event in context.client.list("v1/Event", namespace)]
        events.sort(key=_event_time)
        dump.attach("events.txt", "".join(_event_line(event) for event in events) or "There were no events.\n")
    if "operator.log" in dump.files:
        dump.attach(OPERATOR_LINES, _lines_about(context, objects, log))
    with dump.gathering("container logs"):
        _container_logs(dump, context, objects)
    with dump.gathering("the diagnosis"):
        dump.causes += likely_causes(context, objects, events, log)


def _objects(context: SpecContext) -> list[Object]:
    """What the spec made comes first."""
    namespaces, created = context.all_namespaces, [obj for each in context.with_module for obj in each.created]
    found = {uid_of(obj): obj for name in namespaces for obj in find_objects(context.client, namespace=name)}
    for made in created:
        is_elsewhere = made["kind"] != "Node" and namespace_of(made) not in namespaces
        if is_elsewhere and (obj := context.client.find(made)):
            found[uid_of(obj)] = obj
    own = {uid_of(obj) for obj in created if obj["kind"] != "Namespace"}
    boilerplate = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
    kept = [obj for obj in found.values() if (obj["kind"], name_of(obj)) not in boilerplate]
    return sorted(kept, key=lambda obj: uid_of(obj) not in own)


def _lines_about(context: SpecContext, objects: list[Object], log: str) -> str:
    """Each with the indented lines that follow it, such as a stack trace."""
    names = {*context.all_namespaces, *(name_of(obj) for obj in objects if not namespace_of(obj))}
    mention = re.compile("|".join(rf"{re.escape(name)}(?![a-z0-9])" for name in names))
    return "".join(entry for entry in re.split(r"(?<=\n)(?=\S)", log) if mention.search(entry))


def _as_yaml(objects: list[Object], redactor: Redactor) -> str:
    # Before it is YAML, which may fold or quote a secret out of recognition.
    return to_yaml(*(redactor.strings(without_secrets(obj)) for obj in objects))


def _requests(traffic: Traffic) -> str:
    rows = [f"{each['count']:5} {each['refused']:7}  {Requests(**each).title}\n" for each in traffic.requests]
    return "".join([" sent refused  by the operator, for this spec\n", *rows])


def _event_time(event: Object) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"])


def _event_line(event: Object) -> str:
    about = f"{event['involvedObject'].get('kind')} {event['involvedObject'].get('name')}"
    return f"{_event_time(event)} {event.get('type', ''):7} {about}: {event.get('reason')}: {event.get('message')}\n"


def _container_logs(dump: Dump, context: SpecContext, objects: list[Object]) -> None:
    statuses = [(pod, status) for pod in objects if pod["kind"] == "Pod" for status in container_statuses(pod)]
    started = [(pod, status) for pod, status in statuses if dig(status, "containerID") is not None]
    real = [(pod, status["name"]) for pod, status in started if not is_simulated(status)]
    for pod, container in real[:_CONTAINER_LOGS]:
        try:
            text = b"".join(context.client.logs(pod, container=container, tailLines=_CONTAINER_LOG_LINES))
        except ApiError as error:
            text = str(error).encode()
        dump.attach(f"{name_of(pod)}.{container}.log", text.decode(errors="replace"))
