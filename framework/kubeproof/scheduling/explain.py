"""Show how kube-scheduler, with your Python plugins, places a pod."""

import dataclasses
import json
import os
import signal
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from kubeproof.api import ApiError, Object, reference
from kubeproof.api.documents import read_manifests, to_yaml
from kubeproof.api.plain_yaml import parse_plain_yaml
from kubeproof.clusters.base import EnvironmentSetup
from kubeproof.clusters.local import LocalCluster
from kubeproof.debug.redaction import without_secrets
from kubeproof.errors import BadInput
from kubeproof.scheduling.plugins import PluginFailed, as_plugins, load_plugin
from kubeproof.scheduling.replay import replay
from kubeproof.scheduling.scheduler import Host, Scheduler
from kubeproof.settings import Settings
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.location import new_run_id
from kubeproof.system import binaries
from kubeproof.system.console import say
from kubeproof.system.processes import Identity

_HEADING = "# Written by kubeproof explain.\n"


def declare(explain: ArgumentParser) -> None:
    explain.add_argument("pod", metavar="POD.yaml")
    explain.add_argument("--nodes", required=True, metavar="FILE", help="the nodes, as from kubectl get nodes -o yaml")
    explain.add_argument("--pods", metavar="FILE", help="the pods that are on them, and other objects that matter")
    for option, value, text in (
        ("plugin", "FILE.py:CLASS", "a Python plugin; may be repeated"),
        ("arg", "NAME=VALUE", "an argument of the plugin before it, in YAML"),
        ("weight", "N", "the weight of the plugin before it"),
    ):
        tagged = partial(lambda *pair: pair, option)
        explain.add_argument(f"--{option}", dest="plugins", action="append", type=tagged, metavar=value, help=text)
    explain.add_argument("--config", metavar="FILE", help="your own KubeSchedulerConfiguration")
    explain.add_argument("--scheduler", metavar="BINARY", help="your own scheduler")
    explain.add_argument("--json", action="store_true", help="print the whole decision as JSON")
    explain.add_argument("--annotated", metavar="FILE", help="write the pod, with the results as its annotations")
    Settings.declare(explain.add_argument, ["binaries", "time"])


def main(arguments: Namespace) -> int:
    settings = Settings.parsed(arguments)
    plugins = _plugins(arguments.plugins or [])
    pod, objects = _inputs(arguments)
    if arguments.annotated:
        _refuse_to_overwrite(Path(arguments.annotated), [arguments.pod, arguments.nodes, arguments.pods])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as exits:
        # An API server alone: with no controller, the nodes and pods stay exactly as the files have them.
        folder = RunFolder(new_run_id())
        folder.create()
        exits.callback(folder.erase)
        folder.write("owner", str(Identity.of(os.getpid())))
        setup = EnvironmentSetup(folder.run, settings, folder.path, folder.children, exits, lambda why: say(str(why)))
        client = LocalCluster(setup).start()
        host = Host(client, setup.kubeconfig, folder.children, settings.timeouts, "default", client.create)
        binary = arguments.scheduler or binaries.scheduler(settings.kubernetes_version, settings.assets)
        try:
            pod = replay(client, objects, pod)
            scheduler = Scheduler(host, plugins, config=arguments.config, binary=binary, probe=True)
            decision = exits.enter_context(scheduler).place(pod)
        except ApiError as error:
            raise BadInput(str(error)) from None
        except PluginFailed as error:
            say(str(error))
            return 1
        placed = client.get(reference("v1", "Pod", decision.pod, pod["metadata"]["namespace"]))
    print(json.dumps({"version": 1, **dataclasses.asdict(decision)}, indent=2) if arguments.json else decision)
    if arguments.annotated:
        try:
            Path(arguments.annotated).write_text(_HEADING + to_yaml(without_secrets(placed)), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {arguments.annotated}: {error.strerror}") from None
    return 0


def _refuse_to_overwrite(file: Path, inputs: list[str | None]) -> None:
    is_input = file.resolve() in (Path(each).resolve() for each in inputs if each)
    if file.is_file() and (is_input or not file.read_bytes().startswith(_HEADING.encode())):
        raise BadInput(
            f"{file} is {'one of the inputs' if is_input else 'not a file that explain wrote'}; name another"
        )


def _inputs(arguments: Namespace) -> tuple[Object, list[Object]]:
    pods = read_manifests(Path(arguments.pod))
    if [obj["kind"] for obj in pods] != ["Pod"]:
        raise BadInput(f"{arguments.pod}: expected one Pod, not {', '.join(obj['kind'] for obj in pods[:5])}")
    objects = read_manifests(Path(arguments.nodes))
    if not any(obj["kind"] == "Node" for obj in objects):
        raise BadInput(f"{arguments.nodes} holds no Node")
    return pods[0], objects + (read_manifests(Path(arguments.pods), may_be_empty=True) if arguments.pods else [])


def _plugins(options: list[tuple[str, str]]) -> list[object]:
    """--weight and --arg belong to the --plugin before them."""
    wanted: list[tuple[str, dict[str, Any], dict[str, int]]] = []
    for option, text in options:
        name, equals, value = text.partition("=")
        if option == "plugin":
            wanted.append((text, {}, {}))
        elif not wanted:
            raise BadInput(f"--{option} {text} must follow the --plugin that it is for")
        elif option == "weight" and text.isdecimal():
            wanted[-1][2]["weight"] = int(text)
        elif option == "arg" and equals:
            wanted[-1][1][name], *more = parse_plain_yaml(value.encode(), f"--arg {name}") or [None]
            if more:
                raise BadInput(f"--arg {name} holds {len(more) + 1} YAML documents, and takes one value")
        else:
            expected = "NAME=VALUE" if option == "arg" else "a positive integer"
            raise BadInput(f"--{option} takes {expected}, not {text!r}")
    instances = [load_plugin(plugin, arguments, **weight) for plugin, arguments, weight in wanted]
    as_plugins(instances)  # So that a class that is no plugin is refused before anything starts.
    return instances
