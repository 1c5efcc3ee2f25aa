"""An operator that runs as a process on this machine."""

import os
import shlex
import shutil
from pathlib import Path

import urllib3

from kubeproof.api import Connection, Object, reference
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.errors import BadInput, ClusterError, OperatorExited
from kubeproof.faults.proxy import Proxy
from kubeproof.system import certificates
from kubeproof.system.commands import check_command
from kubeproof.system.console import say
from kubeproof.system.environment import Changes, for_own_cluster
from kubeproof.system.processes import Child, last_lines, poll
from kubeproof.targets import webhooks
from kubeproof.targets.base import Runner
from kubeproof.targets.digest import process_digest
from kubeproof.targets.installer import WORKLOAD_KINDS, Installer
from kubeproof.targets.manifests import preview, render
from kubeproof.targets.schema import Process
from kubeproof.targets.target import DEFAULT_CONFIGURATION

# The process stands in for the pods, and nothing would answer behind an APIService.
_REPLACED_KINDS = (*WORKLOAD_KINDS, "APIService")
_TOKEN_SECONDS = 30 * 24 * 3600


class ProcessRunner(Runner[Process]):
    can_measure_coverage = True
    _child: Child | None = None

    @property
    def _folder(self) -> Path:
        return self.setup.folder / "operator"

    @property
    def _host(self) -> str | None:
        return self.setup.settings.webhook_host or self.cluster.host_address

    def own_variables(self) -> dict[str, str]:
        paths = {"kubeconfig": "kubeconfig", "files": "files", "webhook.certs": "certs"}
        host = {"webhook.host": self._host or "127.0.0.1"}
        return {name: str(self._folder / path) for name, path in paths.items()} | host

    def check(self, *, is_cluster_up: bool) -> None:
        self.variables.expand(self.section.ready.http)
        for configuration in self.target.configurations:
            self._prepare(configuration)
        self._check_command(*self._prepare(DEFAULT_CONFIGURATION))
        self._adapt(preview(self)[0], authority="")

    def install(self) -> None:
        self._prepare(DEFAULT_CONFIGURATION)  # So that a missing parameter shows before anything is installed.
        certificate = certificates.issue(self._host or "127.0.0.1", "127.0.0.1", "localhost")
        certificate.write(self._folder / "certs")
        own = []
        if named := self.section.certificate_secret:
            own.append(reference("v1", "Secret", named.name, named.namespace) | {"stringData": certificate.files})
        installer = Installer(self.client, self.setup)
        installer.install(render(self, installer, own, lambda objects: self._adapt(objects, certificate.authority)))
        cluster, user = chosen_entries(str(self.setup.kubeconfig))
        self._connect(cluster, self._account_credentials() or user)
        self.service_account = self.section.service_account
        self.setup.exits.callback(self.stop)
        self.can_be_copied = self.section.side_by_side and self.fixed_configuration is None

    def start(self, configuration: str) -> None:
        command, env = self._prepare(configuration)
        self.builds.add(process_digest(self.target, self.section, self.variables))
        started = False

        def on_exit(report: str) -> None:
            if started:
                self.setup.on_error(OperatorExited(report))

        self._child = child = Child(
            f"the operator ({self.target.name})",
            command,
            log=self.log,
            registry=self.setup.children,
            cwd=self.target.path.parent,
            env=env,
            on_exit=on_exit,
        )
        seconds = self.seconds("operator_start")
        if not poll(lambda: child.exit_report or self._is_ready(child), seconds):
            raise ClusterError(f"the operator was not ready after {seconds:g} s{last_lines(child.output())}")
        started = True
        if child.exit_report:
            raise OperatorExited(child.exit_report)

    def stop(self) -> None:
        self._end(grace=self.seconds("cleanup"))

    def kill(self) -> bool:
        self._end(grace=0)
        return True

    def has_exited(self) -> bool:
        return self._child is not None and self._child.exit_report is not None

    def is_current(self) -> bool:
        digest = process_digest(self.target, self.section, self.variables)
        return digest is not None and self.builds == {digest}

    def _check_command(self, command: list[str], env: Changes) -> None:
        with self.target.blaming("run.process.command"):
            check_command(command, self.target.path.parent, env)
        process_digest(self.target, self.section, self.variables)

    def _adapt(self, rendered: list[Object], authority: str) -> list[Object]:
        objects = [obj for obj in rendered if obj["kind"] not in _REPLACED_KINDS]
        for hook in webhooks.service_hooks(objects):
            if self._host is None:
                raise BadInput(
                    f"{self.target.name} has webhooks, which the API server must be able to call: "
                    "give an address of this machine with --webhook-host"
                )
            webhooks.redirect(hook, self._host, self.variables.port("webhook"), authority)
        return objects

    def _connect(self, cluster: Object, user: Object) -> None:
        """The operator's kubeconfig leads to the proxy, which alone holds its credentials for the API server."""
        write_kubeconfig(upstream := self.setup.folder / "upstream-kubeconfig", cluster, user)
        self.proxy = proxy = self.setup.exits.enter_context(Proxy(Connection(upstream), self.setup.folder / "proxy"))
        # As a path: Python's client copies inline data to a temporary file, which each kill would leave behind.
        cluster = {"server": proxy.url, "certificate-authority": str(proxy.authority)}
        write_kubeconfig(self._folder / "kubeconfig", cluster, {"token": proxy.token})

    def _end(self, grace: float) -> None:
        if self._child:
            self._child.stop(grace)
            self._child = None

    def _prepare(self, configuration: str) -> tuple[list[str], Changes]:
        """Write the configuration's files. Returns its command and environment."""
        chosen, expand = self.target.configurations[configuration], self.variables.expand
        shutil.rmtree(files := self._folder / "files", ignore_errors=True)
        files.mkdir(parents=True)
        for name, content in chosen.files.items():
            (files / name).write_text(expand(content), encoding="utf-8")
        env = {"KUBECONFIG": "${kubeconfig}", **self.section.env, **chosen.env}
        env = expand(env)
        env |= self.coverage.variables(self.coverage.folder, {**os.environ, **env}) if self.coverage else {}
        return expand([*self.section.command, *chosen.args]), for_own_cluster(env)

    def _account_credentials(self) -> Object | None:
        if (account := self.section.service_account) is None:
            return None
        path = self.client.resource("v1/ServiceAccount").path(account.namespace, account.name, "token")
        request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        answer = self.client.call("POST", path, what=f"issue a token for the account {account.name}", body=request)
        return {"token": answer["status"]["token"]}

    def _is_ready(self, child: Child) -> bool:
        ready = self.section.ready
        if ready.log and not ready.log.search(child.output()):
            return False
        if ready.http is None:
            return True
        try:
            url = self.variables.expand(ready.http)
            return urllib3.request("GET", url, retries=False, redirect=False, timeout=2).status < 300
        except urllib3.exceptions.HTTPError:
            return False


class ManualRunner(ProcessRunner):
    """Prepares everything and prints the command, for someone to run under a debugger."""

    fixed_configuration = DEFAULT_CONFIGURATION
    can_measure_coverage = False

    def start(self, configuration: str) -> None:
        command, env = self._prepare(configuration)
        removed = [word for name, value in env.items() if value is None for word in ("-u", name)]
        assigned = [f"{name}={value}" for name, value in env.items() if value is not None]
        line = shlex.join(["env", *removed, *assigned, *command])
        say(f"start the operator with:\n  cd {shlex.quote(str(self.target.path.parent))} && {line}")

    def _check_command(self, command: list[str], env: Changes) -> None:
        """Whoever starts it may run something else."""

    def _connect(self, cluster: Object, user: Object) -> None:
        if user.keys() & {"as", "tokenFile"} or "proxy-url" in cluster:  # Not every client honours these.
            super()._connect(cluster, user)
            self.proxy = None  # No faults, as the operator may stand at a breakpoint.
        else:
            write_kubeconfig(self._folder / "kubeconfig", cluster, user)
