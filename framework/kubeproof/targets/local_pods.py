"""An operator whose pods really run on the local cluster, behind the fault proxy."""

from functools import partial
from pathlib import Path
from typing import cast

from kubeproof.api import Connection, Object, describe, dig, key_of, name_of, reference, uid_of
from kubeproof.api.definitions import is_definition
from kubeproof.clusters.egress import SERVICES
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.clusters.local import LocalCluster
from kubeproof.errors import BadInput
from kubeproof.faults.proxy import Proxy
from kubeproof.runtime import bubblewrap
from kubeproof.runtime.images import Images
from kubeproof.runtime.pod import RealPod
from kubeproof.runtime.runtime import Runtime
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.support import refuse_unsupported
from kubeproof.system import binaries
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.targets import leases
from kubeproof.targets.coverage.collector import Collector
from kubeproof.targets.digest import program_digest
from kubeproof.targets.hooks import Hooks, hooks_for, is_hook
from kubeproof.targets.inference import operator_container
from kubeproof.targets.installer import template_of
from kubeproof.targets.manifests import preview
from kubeproof.targets.pods import PodsRunner

_COVERAGE = "/run/kubeproof-coverage"
_API_SERVER = str(SERVICES[1])
_API_SERVER_NAMES = ("kubernetes", *(f"kubernetes.default{end}" for end in ("", ".svc", ".svc.cluster.local")))


class LocalPodsRunner(PodsRunner):
    runs_hooks = True
    can_be_copied = True
    can_measure_coverage = True

    def check(self, *, is_cluster_up: bool) -> None:
        assets = self.setup.settings.assets
        if bubblewrap.find(assets, fetch=False) is None:
            binaries.check_tool("bwrap", assets)
        if not isinstance(self._own_source(), Binary):
            binaries.check_tool("crane", assets)
        super().check(is_cluster_up=is_cluster_up)
        for obj in preview(self)[0]:
            if (template := template_of(obj)) and obj["kind"] != "DaemonSet":
                with self.target.blaming(f"install: {describe(obj)}"):
                    refuse_unsupported(template)

    def install(self) -> None:
        self._own_source()  # So that a missing binary shows before anything is installed.
        setup, cluster = self.setup, cast(LocalCluster, self.cluster)
        bwrap = cast(Path, bubblewrap.find(setup.settings.assets))
        self._runtime = runtime = Runtime(
            self.client, bwrap, Images(bwrap, setup.settings.assets), setup.folder, self.log, setup.on_error
        )
        runtime.launch(setup.children, setup.exits)
        self._measured = self.target  # And not a release that it is upgraded from.
        self._unfinished: list[Object] = []
        self._last_hooks: list[Object] = []
        cluster.run_for_real(runtime)
        super().install()

    def stop(self) -> None:
        for pod in self._real_pods():
            pod.may_restart = False
        super().stop()

    def kill(self) -> bool:
        self._follower.expects_exits = True
        for pod in self._real_pods():
            pod.disconnect()
        self.stop()
        return True

    def has_exited(self) -> bool:
        return any(follower.has_met_exit for follower in self._followers.values())

    def forget_builds(self) -> None:
        """A tag may have moved, or an archive been saved again, since the last run on a kept cluster."""
        super().forget_builds()
        self._runtime.images.forget()

    def kill_leader(self) -> Object:
        holders = {uid_of(pod): pod for _, pod in leases.held_by(self.client, self._follower.pods())}
        if len(holders) != 1:
            raise BadInput(f"{len(holders)} of the operator's pods hold a Lease, so there is no one leader to kill")
        [leader] = holders.values()
        self._follower.expect_exit_of(leader)
        cast(RealPod, self._runtime.pod(leader)).latest[self._container].kill()
        return leader

    def why_stuck(self, pod: Object) -> str | None:
        real = self._runtime.pod(pod)
        return real.problem if real else None

    def last_words(self, pod: Object) -> str:
        runs = (real.latest if (real := self._runtime.pod(pod)) else {}).items()
        telling = [(name, run) for name, run in runs if run.exit_code or not (run.is_ready or run.exit_code == 0)]
        return "".join(
            "".join(
                [
                    f"\nIts container {name}",
                    *(f" fails its {what.lower()} ({why})" for what, why in run.complaints.items()),
                ]
            )
            + (f" exited with status {run.exit_code}" if run.exit_code else "" if run.complaints else " runs")
            + run.log.ending()
            for name, run in telling
        )

    def _real_pods(self) -> list[RealPod]:
        return [*filter(None, map(self._runtime.pod, self._follower.pods()))]

    def _build_command(self) -> list[str] | None:
        if self.section.build and not (self._own_source() or self.variables.expand(self.section.image)):
            problem = (
                "only kind can take a built image; give `binary`, `imageArchive` or `image`, or use --cluster kind"
            )
            raise self.target.wrong("run.pods.build", problem)
        return None

    def _own_source(self) -> Source | None:
        """What replaces the image of the operator's container."""
        section, expand, target = self.section, self.variables.expand, self.target
        binary, archive = expand(section.binary), expand(section.image_archive)
        if sum(map(bool, (binary, archive, expand(section.image)))) > 1:
            raise target.wrong("run.pods", "give only one of binary, imageArchive and image")
        if archive and not target.resolve(archive).is_file():
            raise target.wrong("run.pods.imageArchive", f"{target.resolve(archive)} does not exist")
        if not binary:
            return target.resolve(archive) if archive else None
        with target.blaming("run.pods.binary"):
            path = check_command([str(target.resolve(binary)) if "/" in binary else binary], target.path.parent, {})
        return Binary(
            path.absolute(), target.path.parent, partial(program_digest, target, path, expand(section.artifact))
        )

    def _prepare(self, objects: list[Object], own: Object) -> None:
        source, program = self._own_source(), (own.get("command") or [])[:1]

        def replaces(container: Object) -> bool:
            """A binary stands for one program of the image, and an archive for all of it."""
            is_same = container.get("image") == own.get("image")
            return is_same and (isinstance(source, Path) or (container.get("command") or [])[:1] == program)

        if daemon_sets := [name_of(obj) for obj in objects if obj["kind"] == "DaemonSet"]:
            say(f"the pods of the DaemonSet {', '.join(daemon_sets)} stay simulated")
        for obj in objects:
            is_unused = is_hook(obj) and not any(
                hooks_for([obj], f"{a}-{b}") for a in ("pre", "post") for b in ("install", "upgrade")
            )
            if (template := template_of(obj)) and obj["kind"] != "DaemonSet" and not is_unused:
                every = [
                    each
                    for field in ("initContainers", "containers")
                    for each in dig(template, "spec", field, default=[])
                ]
                coverage = self.coverage if self.target is self._measured else None
                loans = {each["name"]: _loan_for(coverage) for each in every if coverage and each is own}
                sources = {each["name"]: source for each in every if source and replaces(each)}
                with self.target.blaming(f"install: {describe(obj)}"):
                    self._runtime.adopt(template, dig(obj, "metadata", "namespace", default="default"), sources, loans)

    def _install(self, objects: list[Object], *, is_upgrade: bool) -> None:
        moment, usual = "upgrade" if is_upgrade else "install", [obj for obj in objects if not is_hook(obj)]
        self._connect()
        self._hooks = Hooks(self.client, self._installer, self.seconds("operator_start"), self._explain)
        if first := hooks_for(objects, f"pre-{moment}"):
            self._installer.install([obj for obj in usual if is_definition(obj)])
            self.cluster.start_controllers(self.client)
            self._hooks.run(first)
        for job in (obj for obj in usual if obj["kind"] == "Job" and is_upgrade):  # Its template cannot be changed.
            self._installer.remove(job)
        self._installer.install(usual)
        self._unfinished = [obj for obj in usual if obj["kind"] == "Job" and dig(obj, "metadata", "name")]
        self._last_hooks = hooks_for(objects, f"post-{moment}")
        for obj in (obj for obj in usual if obj["kind"] == "Deployment" and obj["spec"].get("replicas") != 0):
            helper = reference(
                "apps/v1", "Deployment", name_of(obj), dig(obj, "metadata", "namespace", default="default")
            )
            self._follow(helper, operator_container(obj, None)["name"], is_operator=False)

    def _connect(self) -> None:
        self._runtime.await_launch(self.seconds("cluster_start"))
        self._runtime.services.allow(self.variables.expand(self.section.allow))
        if self.proxy is None:
            # Each pod's own token is passed on, so the proxy holds no credentials at all.
            write_kubeconfig(
                upstream := self.setup.folder / "upstream-kubeconfig", chosen_entries(str(self.setup.kubeconfig))[0], {}
            )
            certificate = cast(LocalCluster, self.cluster).authority.issue(_API_SERVER, *_API_SERVER_NAMES)
            place = self._runtime.network.listen(_API_SERVER, 443), certificate
            self.proxy = self.setup.exits.enter_context(Proxy(Connection(upstream), self.setup.folder / "proxy", place))

    def _await_the_rest(self) -> None:
        while self._unfinished:
            self._hooks.await_end(self._unfinished.pop(0))
        hooks, self._last_hooks = self._last_hooks, []
        self._hooks.run(hooks)
        for key, follower in self._followers.items():
            if key != key_of(self._deployment):
                follower.await_available(
                    self.client.get(reference("apps/v1", "Deployment", key[1], key[0]))["metadata"]["generation"]
                )

    def _explain(self, owner: Object) -> str:
        def is_of_it(pod: Object) -> bool:
            return dig(owner, "metadata", "uid") in {
                uid_of(pod),
                *(each["uid"] for each in dig(pod, "metadata", "ownerReferences", default=[])),
            }

        pods = [real.object for real in self._runtime.pods() if is_of_it(real.object)][-1:]
        return "".join(f": {self.why_stuck(pod) or describe(pod)}{self.last_words(pod)}" for pod in pods)


def _loan_for(coverage: Collector) -> Loan:
    return Loan(coverage.folder, _COVERAGE, partial(coverage.variables, Path(_COVERAGE)))
