"""`kubeproof cluster up` and `down`."""

import dataclasses
import os
from argparse import Namespace

from kubeproof.errors import BadInput, ClusterError
from kubeproof.settings import Settings
from kubeproof.supervisor import client
from kubeproof.supervisor.folder import RunFolder
from kubeproof.supervisor.kept import BY_CLUSTER_UP, keep, kept_clusters, target_fingerprint
from kubeproof.supervisor.location import new_run_id
from kubeproof.supervisor.protocol import DESCRIBE, Facts
from kubeproof.system.console import say
from kubeproof.system.processes import Identity
from kubeproof.targets.target import load_target, locate_target


def main(arguments: Namespace) -> int:
    if arguments.action == "up":
        _up(Settings.parsed(arguments))
    else:
        _down()
    return 0


def _up(settings: Settings) -> None:
    if settings.target:
        settings = dataclasses.replace(settings, target=str(load_target(locate_target(settings.target)).path))
    for kept in kept_clusters():
        if kept.reason == BY_CLUSTER_UP:
            same_kind = kept.cluster == settings.cluster and kept.settings == settings
            if not (same_kind or kept.suits(settings)) or kept.target != settings.target or kept.is_outdated:
                raise BadInput("a cluster with other settings is up; run `kubeproof cluster down` first")
            say("the cluster is already up")
            print(kept.kubeconfig)
            return
    folder = RunFolder(new_run_id())
    folder.create()
    folder.write("owner", str(Identity.of(os.getpid())))  # Until it is up: an interrupted start leaves nothing.
    folder.write("eager", True)
    try:
        folder.write("target", target_fingerprint(settings.target))
        client.launch(folder, settings)
        facts: Facts = client.ask(folder, DESCRIBE)
    except BaseException:
        folder.remove()
        raise
    keep(folder, BY_CLUSTER_UP, facts.cluster)
    say(f"{facts.cluster} Kubernetes {facts.kubernetes} is up, and runs will use it until `kubeproof cluster down`")
    if facts.operator and facts.operator.run_as != "manual":
        say(f"the log of {facts.operator.name} is {facts.operator.log}")
    print(facts.kubeconfig)


def _down() -> None:
    clusters = kept_clusters()
    if not clusters:
        say("no cluster is up")
    problems = []
    for kept in clusters:
        say(f"stopping the {kept.cluster} cluster kept by {kept.reason}")
        problems.append(kept.folder.remove())
    for folder in RunFolder.all():
        if folder.read("kept") and folder.is_abandoned():
            problems.append(folder.erase())
    if any(problems):
        raise ClusterError("not all was removed: " + "\n".join(filter(None, problems)))
