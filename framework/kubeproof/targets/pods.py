"""An operator that runs in the cluster, as a Deployment or a StatefulSet that kubeproof installs."""

import contextlib
import copy
import secrets
from collections.abc import Mapping

from kubeproof import labels
from kubeproof.api import Object, dig, reference, with_labels
from kubeproof.clusters.ownership import creating_run, located
from kubeproof.errors import BadInput, BadTarget, ClusterError
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.system.processes import run
from kubeproof.targets import inference, leases, samples
from kubeproof.targets.add_ons import AddOns
from kubeproof.targets.base import Runner
from kubeproof.targets.follower import Follower
from kubeproof.targets.inference import Controller, operator_container, service_account_of
from kubeproof.targets.installer import Installer, identity_of, template_of
from kubeproof.targets.manifests import preview, render
from kubeproof.targets.schema import Pods
from kubeproof.targets.target import Target, with_dialects

_FILES = "/etc/kubeproof"
_FILES_NAME = "kubeproof-files"
_KEPT_BY_AN_UPGRADE = ("CustomResourceDefinition", "Namespace", "PersistentVolumeClaim")


class PodsRunner(Runner[Pods]):
    runs_hooks = False

    def check(self, *, is_cluster_up: bool) -> None:
        if build := self._build_command():
            with self.target.blaming("run.pods.build"):
                check_command(build, self.target.path.parent, {})
        self.variables.expand([each.model_dump() for each in self.target.configurations.values()])
        objects, is_all = preview(self)
        if is_all:
            self._find(objects)

    def install(self) -> None:
        self._installer = Installer(self.client, self.setup)
        self._add_ons = AddOns(self.client)
        self._followers: dict[Controller, Follower] = {}
        self._installed: dict[object, Object] = {}
        self._apply(is_upgrade=False)
        if not self.cluster.disposable:
            self.setup.exits.callback(self.stop)

    def replace(self, target: Target, *, is_upgrade: bool) -> None:
        if target.file.run.pods is None:
            raise target.wrong("run.pods", "an upgrade needs this section")
        self.use(target, target.file.run.pods)
        self._apply(is_upgrade=is_upgrade)

    def switch_to(self, controller: Controller) -> None:
        self._follower.is_operator, spec = False, self._spec
        self.client.update(self._workload, lambda workload: workload.update(spec=spec))
        self._select(self._controllers[controller])
        self._installer.install([self._files])
        self.why_chosen, self.alternatives = "it acts on the sample", ()
        self.stop()
        self.builds.clear()

    def start(self, configuration: str) -> None:
        if configuration not in self.target.configurations:
            raise self.target.wrong("configurations", f"it has no {configuration}, which the operator was running in")
        chosen, expand = self.target.configurations[configuration], self.variables.expand
        spec = copy.deepcopy(self._spec)
        spec["replicas"] = spec.get("replicas") or 1
        spec["template"] = with_labels(spec["template"], {labels.RUN: self.setup.name})
        container = operator_container({"spec": spec}, self._container)
        container["args"] = [*container.get("args", []), *expand(chosen.args)]
        kept = [each for each in container.get("env") or [] if each["name"] not in chosen.env]
        container["env"] = kept + [{"name": name, "value": value} for name, value in expand(chosen.env).items()]
        if chosen.files:
            if creating_run(self.client.get(self._files)) != self.setup.name:
                raise ClusterError(f"{located(self._files)} is already in the cluster and is not this run's")
            self.client.update(self._files, lambda files: files.update(data=expand(chosen.files)))
            volume = {"name": _FILES_NAME, "configMap": {"name": _FILES_NAME}}
            spec["template"]["spec"]["volumes"] = [*(spec["template"]["spec"].get("volumes") or []), volume]
            mount = {"name": _FILES_NAME, "mountPath": _FILES}
            container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]
        earlier, self._follower.expects_exits = self._follower.pods(), True
        updated = self.client.update(self._workload, lambda workload: workload.update(spec=spec))
        self._await_the_rest()
        self._follower.await_available(updated["metadata"]["generation"])
        if earlier:  # An upgrade's rollout.
            leases.release(self.client, self._follower.await_no_terminating_pods(earlier))

    def stop(self) -> None:
        self._follower.expects_exits = True
        pods = self._follower.pods()
        self.client.patch(self._workload, {"spec": {"replicas": 0}})
        self._follower.await_no_pods()
        leases.release(self.client, pods)

    def own_variables(self) -> dict[str, str]:
        return {"files": _FILES}

    @property
    def _workload(self) -> Object:
        assert self.controller
        return self.controller.reference

    @property
    def _follower(self) -> Follower:
        return self._followers[Controller.of(self._workload)]

    def _apply(self, *, is_upgrade: bool) -> None:
        """Install the target, or upgrade to it. The operator's own pods are left to `start`."""
        build = self._build_command()
        image = self._build(build) if build else self.variables.expand(self.section.image)
        objects = render(self, self._installer, adapt=self._add_ons.adapt, hooks=self.runs_hooks, is_upgrade=is_upgrade)
        objects = self._add_ons.without_absent(objects)
        workload, container = self._find(objects)
        self._replace_images(objects, container, image)
        self._prepare(objects, container)
        self._controllers = {Controller.of(each): copy.deepcopy(each) for each in inference.controllers_in(objects)}
        self._files = _files_beside(workload)
        earlier, self._installed = self._installed, {identity_of(obj): obj for obj in objects}
        self.controller = Controller.of(workload)
        if self.controller in self._followers:
            objects = [obj for obj in objects if obj is not workload]
        workload["spec"]["replicas"] = 0  # Until `start` knows the configuration.
        for gone in self._followers.keys() - self._controllers:
            self._followers.pop(gone).close()
        self._install([*objects, self._files], is_upgrade=is_upgrade)
        self._installer.install(self._add_ons.injected_too_late(objects))
        for obj in (obj for key, obj in earlier.items() if key not in self._installed):
            if obj["kind"] not in _KEPT_BY_AN_UPGRADE:
                self._installer.remove(obj, spares_kept=is_upgrade)
        self._select(self._controllers[self.controller])

    def _select(self, workload: Object) -> None:
        self.controller, self.service_account = Controller.of(workload), service_account_of(workload)
        self._spec, self._files = workload["spec"], _files_beside(workload)
        self._container = operator_container(workload, self.section.container)["name"]
        self._follow(self.controller, self._container, is_operator=True)

    def _replace_images(self, objects: list[Object], own: Object, image: str | None) -> None:
        replacements = self.variables.expand(self.section.images)
        if archives := [each for each in replacements.values() if each.endswith(".tar")]:
            raise self.target.wrong(
                "run.pods.images", f"only the local cluster takes an archive, such as {archives[0]}"
            )
        replace_images(objects, replacements)
        if image:
            own |= {"image": image, "imagePullPolicy": "IfNotPresent"}

    def _prepare(self, objects: list[Object], container: Object) -> None:
        """The last word on the objects before they are installed."""

    def _install(self, objects: list[Object], *, is_upgrade: bool) -> None:
        self._installer.install(objects)

    def _await_the_rest(self) -> None:
        """What else of the install must be done before the operator can be expected to be ready."""

    def _follow(self, controller: Controller, container: str, *, is_operator: bool) -> None:
        if controller not in self._followers:
            present = self.client.get(controller.reference)
            self._followers[controller] = Follower(self, present, container, is_operator=is_operator)
        self._followers[controller].container, self._followers[controller].is_operator = container, is_operator

    def _build_command(self) -> list[str] | None:
        """None if there is no image to build."""
        if not self.cluster.real_containers:
            raise BadInput(f"this {self.cluster.kind} cluster runs no containers; use another, or --run-as process")
        if self.variables.expand(self.section.image):
            return None
        if self.section.build is None:
            for field, value in (("binary", self.section.binary), ("imageArchive", self.section.image_archive)):
                if self.variables.expand(value):  # Or the Deployment's own image would be tested in its place.
                    problem = f"it works only on the local cluster; for {self.cluster.kind}, give `image` or `build`"
                    raise self.target.wrong(f"run.pods.{field}", problem)
            return None
        if self.cluster.kind != "kind":
            raise self.target.wrong("run.pods.image", "only kind can take a built image; name one in a registry")
        self.variables.given["image"] = f"kubeproof.local/operator:{self.setup.name}-{secrets.token_hex(2)}"
        return self.variables.expand(self.section.build)

    def _build(self, command: list[str]) -> str:
        say(f"building the image of {self.target.name}")
        run(command, cwd=self.target.path.parent, seconds=3600)
        self.setup.exits.callback(_untag, image := self.variables.given["image"])
        self.cluster.load_image(image)
        return image

    def _find(self, objects: list[Object]) -> tuple[Object, Object]:
        """The operator's workload and container."""
        with self.target.blaming("run.pods.deployment" if self.section.deployment else "run.pods.operator"):
            workload = self._choose(objects)
        with self.target.blaming("run.pods.container"):
            return workload, operator_container(workload, self.section.container)

    def _choose(self, objects: list[Object]) -> Object:
        every, self.alternatives = inference.controllers_in(objects), ()
        if named := self.section.deployment or self.section.operator:
            self.why_chosen = "it was named" if every[1:] else ""
            return inference.named_operator(objects, named)
        if same := next((each for each in every if Controller.of(each) == self.controller), None):
            return same
        given = self._samples() if every[1:] else []
        (first, *others), self.why_chosen = inference.inferred_operator(objects, given)
        if others and not (given and self._can_switch_among([first, *others])):
            raise BadInput(
                f"their rights do not tell which is the operator: {inference.listed([first, *others])}. "
                "Name it here, or with `check --operator`"
            )
        if others:
            self.why_chosen, self.alternatives = "it acts on the sample", tuple(map(Controller.of, others))
        return first

    def _samples(self) -> list[Object]:
        with contextlib.suppress(BadTarget):  # `check` says what is wrong with them.
            paths = samples.paths_of(with_dialects(self.target, self.setup.settings.dialect))
            return [obj for each in samples.read_samples(paths).values() for obj in each]
        return []

    def _can_switch_among(self, workloads: list[Object]) -> bool:
        """Whether all run alike whichever is the operator, and `check` will see which of them acts."""
        return False


def _files_beside(workload: Object) -> Object:
    return reference("v1", "ConfigMap", _FILES_NAME, Controller.of(workload).namespace)


def replace_images(objects: list[Object], replacements: Mapping[str, str]) -> None:
    for template in filter(None, map(template_of, objects)):
        for field in ("initContainers", "containers"):
            for container in dig(template, "spec", field, default=[]):
                if container.get("image") in replacements:
                    container["image"] = replacements[container["image"]]


def _untag(image: str) -> None:
    with contextlib.suppress(ClusterError):
        run(["docker", "rmi", "--no-prune", image])  # The layers stay, as the next build's cache.
