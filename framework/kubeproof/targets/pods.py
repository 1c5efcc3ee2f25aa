"""An operator that runs in the cluster, as a Deployment that kubeproof installs."""

import contextlib
import copy
import secrets
from collections.abc import Mapping

from kubeproof import labels
from kubeproof.api import Object, dig, key_of, name_of, reference, with_labels
from kubeproof.clusters.ownership import creating_run, located
from kubeproof.errors import BadInput, ClusterError
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.system.processes import run
from kubeproof.targets import leases
from kubeproof.targets.add_ons import AddOns
from kubeproof.targets.base import Runner
from kubeproof.targets.deployment import DeploymentFollower
from kubeproof.targets.inference import operator_container, operator_deployment, service_account_of
from kubeproof.targets.installer import Installer, identity_of, template_of
from kubeproof.targets.manifests import preview, render
from kubeproof.targets.schema import Named, Pods
from kubeproof.targets.target import Target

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
        self._followers: dict[tuple[str | None, str], DeploymentFollower] = {}
        self._installed: dict[object, Object] = {}
        self._apply()
        if not self.cluster.disposable:
            self.setup.exits.callback(self.stop)

    def upgrade(self, target: Target) -> None:
        if target.file.run.pods is None:
            raise target.wrong("run.pods", "an upgrade needs this section")
        self.use(target, target.file.run.pods)
        self._apply()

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
        updated = self.client.update(self._deployment, lambda deployment: deployment.update(spec=spec))
        self._await_the_rest()
        self._follower.await_available(updated["metadata"]["generation"])
        if earlier:  # An upgrade's rollout.
            leases.release(self.client, self._follower.await_no_terminating_pods(earlier))

    def stop(self) -> None:
        self._follower.expects_exits = True
        pods = self._follower.pods()
        self.client.patch(self._deployment, {"spec": {"replicas": 0}})
        self._follower.await_no_pods()
        leases.release(self.client, pods)

    def own_variables(self) -> dict[str, str]:
        return {"files": _FILES}

    @property
    def _follower(self) -> DeploymentFollower:
        return self._followers[key_of(self._deployment)]

    def _apply(self) -> None:
        """Install the target, or upgrade to it. The operator's own pods are left to `start`."""
        build = self._build_command()
        image = self._build(build) if build else self.variables.expand(self.section.image)
        objects = render(self, self._installer, adapt=self._add_ons.adapt, hooks=self.runs_hooks)
        objects = self._add_ons.without_absent(objects)
        deployment, container = self._find(objects)
        self._replace_images(objects, container, image)
        self._prepare(objects, container)
        self._spec, self._container = copy.deepcopy(deployment["spec"]), container["name"]
        namespace = dig(deployment, "metadata", "namespace", default="default")
        self.deployment = Named(namespace=namespace, name=name_of(deployment))
        self.service_account = service_account_of(deployment)
        self._files = reference("v1", "ConfigMap", _FILES_NAME, namespace)
        self._deployment = reference("apps/v1", "Deployment", name_of(deployment), namespace)
        earlier, self._installed = self._installed, {identity_of(obj): obj for obj in objects}
        if key_of(self._deployment) in self._followers:
            objects = [obj for obj in objects if obj is not deployment]
        deployment["spec"]["replicas"] = 0  # Until `start` knows the configuration.
        for key in [key for key in self._followers if ("Deployment", key) not in self._installed]:
            self._followers.pop(key).close()
        self._install([*objects, self._files], is_upgrade=bool(earlier))
        for obj in (obj for key, obj in earlier.items() if key not in self._installed):
            if obj["kind"] not in _KEPT_BY_AN_UPGRADE:
                self._installer.remove(obj)
        self._follow(self._deployment, container["name"], is_operator=True)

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

    def _follow(self, deployment: Object, container: str, *, is_operator: bool) -> None:
        if key_of(deployment) not in self._followers:
            follower = DeploymentFollower(self, self.client.get(deployment), container, is_operator=is_operator)
            self._followers[key_of(deployment)] = follower
        self._followers[key_of(deployment)].container = container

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
        """The operator's Deployment and container."""
        with self.target.blaming("run.pods.deployment"):
            deployment = operator_deployment(objects, self.section.deployment)
        with self.target.blaming("run.pods.container"):
            return deployment, operator_container(deployment, self.section.container)


def replace_images(objects: list[Object], replacements: Mapping[str, str]) -> None:
    for template in filter(None, map(template_of, objects)):
        for field in ("initContainers", "containers"):
            for container in dig(template, "spec", field, default=[]):
                if container.get("image") in replacements:
                    container["image"] = replacements[container["image"]]


def _untag(image: str) -> None:
    with contextlib.suppress(ClusterError):
        run(["docker", "rmi", "--no-prune", image])  # The layers stay, as the next build's cache.
