"""An operator that runs as a process on this machine."""

import shlex
import shutil

import urllib3

from kubeproof.api import Connection, Object, reference
from kubeproof.clusters.kubeconfig import chosen_entries, write_kubeconfig
from kubeproof.errors import BadInput, ClusterError, OperatorExited
from kubeproof.faults.proxy import Proxy
from kubeproof.system import certificates
from kubeproof.system.console import say
from kubeproof.system.environment import Changes, for_own_cluster
from kubeproof.system.processes import Child, last_lines, poll
from kubeproof.targets import webhooks
from kubeproof.targets.base import Installation
from kubeproof.targets.digest import process_digest
from kubeproof.targets.installer import WORKLOAD_KINDS
from kubeproof.targets.manifests import render
from kubeproof.targets.schema import Process
from kubeproof.targets.target import DEFAULT_CONFIGURATION

# The process stands in for the pods, and nothing would answer behind an APIService.
_REPLACED_KINDS = (*WORKLOAD_KINDS, "APIService")
_TOKEN_SECONDS = 30 * 24 * 3600


class ProcessRunner:
    fixed_configuration: str | None = None

    def __init__(self, installation: Installation, process: Process) -> None:
        self._installation = installation
        self._process = process
        self._child: Child | None = None
        self.proxy: Proxy | None = None
        self._folder = installation.setup.folder / "operator"
        self._host = installation.setup.settings.webhook_host or installation.cluster.host_address
        installation.variables.given |= {
            "kubeconfig": str(self._folder / "kubeconfig"),
            "files": str(self._folder / "files"),
            "webhook.certs": str(self._folder / "certs"),
            "webhook.host": self._host or "127.0.0.1",
        }

    @property
    def has_exited(self) -> bool:
        return self._child is not None and self._child.exit_report is not None

    def install(self) -> None:
        installation = self._installation
        self._folder.mkdir()
        self._launch_line(DEFAULT_CONFIGURATION)  # So that a missing parameter shows before anything is installed.
        certificate = certificates.issue(self._host or "127.0.0.1", "127.0.0.1", "localhost")
        certificate.write(self._folder / "certs")
        own = []
        if named := self._process.certificate_secret:
            own.append(reference("v1", "Secret", named.name, named.namespace) | {"stringData": certificate.files})
        installation.installer.install(
            render(installation, own, lambda objects: self._adapt(objects, certificate.authority))
        )
        self._connect()

    def start(self, configuration: str) -> None:
        assert self.proxy
        self.proxy.by_spec.is_operator_starting = True
        try:
            self._launch(configuration)
        finally:
            self.proxy.by_spec.is_operator_starting = False

    def stop(self) -> None:
        self._end(grace=self._installation.setup.settings.timeouts.seconds("cleanup"))

    def kill(self) -> None:
        self._end(grace=0)

    def _adapt(self, rendered: list[Object], authority: str) -> list[Object]:
        installation, server = self._installation, self._installation.client.connection.server
        objects = [obj for obj in rendered if obj["kind"] not in _REPLACED_KINDS]
        for hook in webhooks.service_hooks(objects):
            if self._host is None:
                raise BadInput(
                    f"{installation.target.name} has webhooks, which the API server at {server} must be able to call: "
                    "give an address of this machine with --webhook-host"
                )
            webhooks.redirect(hook, self._host, installation.variables.port("webhook"), authority)
        return objects

    def _connect(self) -> None:
        self.proxy = self._start_proxy(*self._own_entries())

    def _start_proxy(self, cluster: Object, user: Object) -> Proxy:
        """The operator's kubeconfig leads to the proxy, which alone holds its credentials for the API server."""
        setup = self._installation.setup
        write_kubeconfig(upstream := setup.folder / "upstream-kubeconfig", cluster, user)
        proxy = setup.exits.enter_context(Proxy(Connection(upstream), setup.folder / "proxy"))
        # As a path: Python's client copies inline data to a temporary file, which each kill would leave behind.
        cluster = {"server": proxy.url, "certificate-authority": str(proxy.authority)}
        write_kubeconfig(self._folder / "kubeconfig", cluster, {"token": proxy.token})
        return proxy

    def _own_entries(self) -> tuple[Object, Object]:
        cluster, user = chosen_entries(str(self._installation.setup.kubeconfig))
        return cluster, self._account_credentials() or user

    def _launch(self, configuration: str) -> None:
        installation = self._installation
        command, env = self._prepare(configuration)
        installation.builds.add(process_digest(installation.target, self._process, installation.variables))
        started = False

        def on_exit(report: str) -> None:
            if started:
                installation.setup.on_error(OperatorExited(report))

        self._child = child = Child(
            f"the operator ({installation.target.name})",
            command,
            log=installation.log,
            registry=installation.setup.children,
            cwd=installation.target.path.parent,
            env=env,
            on_exit=on_exit,
        )
        seconds = installation.setup.settings.timeouts.seconds("operator_start")
        if not poll(lambda: child.exit_report or self._is_ready(child), seconds):
            raise ClusterError(f"the operator was not ready after {seconds:g} s{last_lines(child.output())}")
        started = True
        if child.exit_report:
            raise OperatorExited(child.exit_report)

    def _end(self, grace: float) -> None:
        if self._child:
            self._child.stop(grace)
            self._child = None

    def _launch_line(self, configuration: str) -> tuple[list[str], Changes]:
        chosen, expand = self._installation.target.configurations[configuration], self._installation.variables.expand
        env = {"KUBECONFIG": "${kubeconfig}", **self._process.env, **chosen.env}
        return expand([*self._process.command, *chosen.args]), for_own_cluster(expand(env))

    def _prepare(self, configuration: str) -> tuple[list[str], Changes]:
        files = self._folder / "files"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        for name, content in self._installation.target.configurations[configuration].files.items():
            (files / name).write_text(self._installation.variables.expand(content), encoding="utf-8")
        return self._launch_line(configuration)

    def _account_credentials(self) -> Object | None:
        account, client = self._process.service_account, self._installation.client
        if account is None:
            return None
        path = client.resource("v1/ServiceAccount").path(account.namespace, account.name, "token")
        request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        answer = client.call("POST", path, what=f"issue a token for the account {account.name}", body=request)
        return {"token": answer["status"]["token"]}

    def _is_ready(self, child: Child) -> bool:
        ready = self._process.ready
        if ready.log and not ready.log.search(child.output()):
            return False
        if ready.http is None:
            return True
        try:
            url = self._installation.variables.expand(ready.http)
            return urllib3.request("GET", url, retries=False, redirect=False, timeout=2).status < 300
        except urllib3.exceptions.HTTPError:
            return False


class ManualRunner(ProcessRunner):
    """Prepares everything and prints the command, for someone to run under a debugger."""

    fixed_configuration: str | None = DEFAULT_CONFIGURATION

    def start(self, configuration: str) -> None:
        command, env = self._prepare(configuration)
        removed = [word for name, value in env.items() if value is None for word in ("-u", name)]
        assigned = [f"{name}={value}" for name, value in env.items() if value is not None]
        line = shlex.join(["env", *removed, *assigned, *command])
        say(f"start the operator with:\n  cd {shlex.quote(str(self._installation.target.path.parent))} && {line}")

    def _connect(self) -> None:
        """With no faults, as the operator may stand at a breakpoint."""
        cluster, user = self._own_entries()
        if user.keys() & {"as", "tokenFile"} or "proxy-url" in cluster:  # Not every client honours these.
            self._start_proxy(cluster, user)
        else:
            write_kubeconfig(self._folder / "kubeconfig", cluster, user)
