"""An operator whose pods really run on the local cluster, behind the fault proxy."""

from functools import partial
from pathlib import Path
from typing import cast

from kubeproof.api import Connection, Object, describe, dig, name_of, uid_of
from kubeproof.api.definitions import is_definition
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.clusters.local import API_SERVER, API_SERVER_NAMES, LocalCluster
from kubeproof.errors import BadInput
from kubeproof.faults.proxy import Proxy
from kubeproof.runtime import bubblewrap
from kubeproof.runtime.pod import RealPod
from kubeproof.runtime.sources import Binary, Loan, Source
from kubeproof.runtime.support import refuse_unsupported
from kubeproof.system import binaries
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.targets import leases
from kubeproof.targets.coverage.collector import Collector
from kubeproof.targets.digest import program_digest
from kubeproof.targets.hooks import Hooks, hooks_for, is_hook
from kubeproof.targets.inference import Controller, controllers_in, operator_container
from kubeproof.targets.installer import template_of
from kubeproof.targets.manifests import preview
from kubeproof.targets.pods import PodsRunner, replace_images

_COVERAGE = "/run/kubeproof-coverage"


class LocalPodsRunner(PodsRunner):
    runs_hooks = True
    can_be_copied = True
    can_measure_coverage = True

    def check(self, *, is_cluster_up: bool) -> None:
        assets = self.setup.settings.assets
        if bubblewrap.find(assets, fetch=False) is None:
            binaries.check_tool("bwrap", assets)
        source = self._own_source()
        if isinstance(source.over if isinstance(source, Binary) else source or "", str):
            binaries.check_tool("crane", assets)
        super().check(is_cluster_up=is_cluster_up)
        for obj in preview(self)[0]:
            if (template := template_of(obj)) and obj["kind"] != "DaemonSet":
                with self.target.blaming(f"install: {describe(obj)}"):
                    refuse_unsupported(template)

    def install(self) -> None:
        self._own_source()  # So that a missing binary shows before anything is installed.
        self._runtime = cast(LocalCluster, self.cluster).launch_runtime(self.client, self.log)
        self._measured = self.target  # And not a release that it is upgraded from.
        self._unfinished: list[Object] = []
        self._last_hooks: list[Object] = []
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

    def _can_switch_among(self, workloads: list[Object]) -> bool:
        section, containers = self.section, [operator_container(each, None) for each in workloads]
        programs = {(each.get("image"), *(each.get("command") or [])[:1]) for each in containers}
        is_measured = self.target.file.coverage or self.setup.settings.coverage
        if self.variables.expand(section.image) or section.container or is_measured:
            return False
        return len(programs) == 1 or not self._own_source()

    def _own_source(self) -> Source | None:
        """What replaces the image of the operator's container."""
        section, expand, target = self.section, self.variables.expand, self.target
        binary, archive = expand(section.binary), expand(section.image_archive)
        if archive and expand(section.image):
            raise target.wrong("run.pods", "give only one of imageArchive and image")
        if archive and not target.resolve(archive).is_file():
            raise target.wrong("run.pods.imageArchive", f"{target.resolve(archive)} does not exist")
        if not binary:
            return target.resolve(archive) if archive else None
        with target.blaming("run.pods.binary"):
            path = check_command([str(target.resolve(binary)) if "/" in binary else binary], target.path.parent, {})
        digest = partial(program_digest, target, path, expand(section.artifact))
        over = target.resolve(archive) if archive else expand(section.image) or None
        return Binary(path.absolute(), target.path.parent, digest, over)

    def _archive_or_image(self, name: str) -> Path | str:
        if not name.endswith(".tar"):
            return name
        if not (archive := self.target.resolve(name)).is_file():
            raise self.target.wrong("run.pods.images", f"{archive} does not exist")
        return archive

    def _replace_images(self, objects: list[Object], own: Object, image: str | None) -> None:
        """An archive has no name that a pod could have."""
        self._named_image = own.get("image")
        self._images = {
            old: self._archive_or_image(new) for old, new in self.variables.expand(self.section.images).items()
        }
        replace_images(objects, {old: new for old, new in self._images.items() if isinstance(new, str)})
        if image:
            own |= {"image": image, "imagePullPolicy": "IfNotPresent"}

    def _prepare(self, objects: list[Object], own: Object) -> None:
        source, program, images = self._own_source(), (own.get("command") or [])[:1], self._images
        own_images = {own.get("image"), self._named_image}

        def source_of(container: Object, *, is_operand: bool = False) -> Source:
            """A binary stands for one program of the image, and an archive for all of it."""
            image, command = str(container["image"]), (container.get("command") or [])[:1]
            if source is None or image not in own_images:
                return images.get(image, str(own["image"]) if image in own_images else image)
            # An operator that starts its own image names the program, which its Deployment may leave to the image.
            if not isinstance(source, Binary) or command == program or (is_operand and not (command and program)):
                return source
            return source.over or images.get(image, image)

        self._runtime.operands.source_by_target = partial(source_of, is_operand=True)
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
                sources = {x["name"]: source_of(x) for x in every if x.get("image") and source_of(x) != x["image"]}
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
        for job in (
            obj for obj in usual if obj["kind"] == "Job" and self._followers
        ):  # Its template cannot be changed.
            self._installer.remove(job)
        self._installer.install(usual)
        self._unfinished = [obj for obj in usual if obj["kind"] == "Job" and dig(obj, "metadata", "name")]
        self._last_hooks = hooks_for(objects, f"post-{moment}")
        for obj in (obj for obj in controllers_in(usual) if obj["spec"].get("replicas") != 0):
            self._follow(Controller.of(obj), operator_container(obj, None)["name"], is_operator=False)

    def _connect(self) -> None:
        self._runtime.await_launch(self.seconds("cluster_start"))
        self._runtime.services.allow(self.variables.expand(self.section.allow))
        if self.proxy is None:
            # Each pod's own token is passed on, so the proxy holds no credentials at all.
            write_kubeconfig(
                upstream := self.setup.folder / "upstream-kubeconfig", chosen_entries(str(self.setup.kubeconfig))[0], {}
            )
            certificate = cast(LocalCluster, self.cluster).authority.issue(*API_SERVER_NAMES)
            place = self._runtime.network.listen(API_SERVER, 443), certificate
            self.proxy = self.setup.exits.enter_context(Proxy(Connection(upstream), self.setup.folder / "proxy", place))

    def _await_the_rest(self) -> None:
        while self._unfinished:
            self._hooks.await_end(self._unfinished.pop(0))
        hooks, self._last_hooks = self._last_hooks, []
        self._hooks.run(hooks)
        for controller, follower in self._followers.items():
            if controller != self.controller:
                follower.await_available(self.client.get(controller.reference)["metadata"]["generation"])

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
