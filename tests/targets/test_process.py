import shutil
from pathlib import Path

import pytest

from kubeproof.targets.webhooks import redirect, service_hooks

TARGET = """
    version: 1
    implementation: {name: stamper}
    install: [{manifests: hook.yaml}]
    run:
      process:
        command: ["${python}", stamper.py, "${port.webhook}", "${webhook.certs}"]
        ready: {log: serving}
    configurations:
      gold: {args: ["${files}/stamp"], files: {stamp: gold}}
"""
HOOK = """
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata: {name: stamper}
    webhooks:
      - name: stamper.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {service: {namespace: stamper, name: stamper, path: /stamp}}
        objectSelector: {matchExpressions: [{key: kubeproof.dev/spec, operator: Exists}]}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
"""
SPECS = """
    import pytest
    from kubeproof import ApiError
    from tests.samples import config_map

    def test_webhook(kube):
        assert kube.create(config_map("logged"))["data"]["stamp"] == "plain"
        assert "stamping logged" in kube.operator.log()

    @pytest.mark.serial
    def test_restart(kube):
        before = kube.create(config_map("before"))
        with kube.operator.stopped(), pytest.raises(ApiError, match="failed calling webhook"):
            kube.create(config_map("while-down"))
        assert kube.create(config_map("after"))["data"]["pid"] != before["data"]["pid"]

    @pytest.mark.operator_configuration("gold")
    def test_configuration(kube):
        assert kube.create(config_map("map"))["data"]["stamp"] == "gold"
"""


@pytest.fixture
def vendor(project):
    project.write("my operator/target.yaml", TARGET)
    project.write("my operator/hook.yaml", HOOK)
    shutil.copy(Path(__file__).with_name("stamper.py"), project.folder / "my operator")
    project.write("pyproject.toml", '[tool.kubeproof]\ntarget = "my operator/target.yaml"')
    project.write("test_it.py", SPECS)
    return project


@pytest.mark.nightly
def test_a_target_named_in_pyproject_gets_its_webhook_log_restart_and_configuration(vendor):
    vendor.pytest().expect(0, "3 passed")
    assert vendor.processes() == []


def test_an_operator_that_exits_fails_its_spec_at_once_and_stops_the_run(vendor):
    vendor.write(
        "test_it.py",
        """
        import contextlib, pytest
        from tests.samples import config_map

        @pytest.mark.parametrize("n", range(3))
        def test_kills_it(kube, n):
            made = kube.create(config_map("map"))
            with contextlib.suppress(Exception):
                kube.create(config_map("poison"))
            kube.eventually(made).gone()
        """,
    )
    vendor.run("test_it.py").expect(1, "stopped early, because the operator exited", "exited with status 2")
    [spec] = vendor.results.specs
    assert "| panic: poisoned" in spec.message


@pytest.mark.nightly
def test_an_operator_that_cannot_start_is_reported_with_its_last_lines(vendor):
    vendor.write("my operator/stamper.py", "raise SystemExit('unknown flag --port')")
    finished = vendor.run("test_it.py").expect(3, "the operator (stamper) exited with status 1")
    assert finished.output.count("unknown flag --port") == 1


@pytest.mark.nightly
def test_webhooks_on_a_remote_cluster_need_an_address(vendor, kube):
    vendor.run("test_it.py", "--cluster=existing", f"--kubeconfig={kube.kubeconfig}").expect(4, "--webhook-host")
    assert kube.list(kube.select("MutatingWebhookConfiguration", name="stamper")) == []


def test_conversion_webhooks_are_redirected_too():
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": {"name": "x", "path": "/convert"}}}}
    definitions = [{"kind": "CustomResourceDefinition", "spec": spec} for spec in ({"conversion": conversion}, {})]
    [hook] = service_hooks(definitions)
    redirect(hook, "::1", 9443, "CA")
    assert conversion["webhook"]["clientConfig"] == {"url": "https://[::1]:9443/convert", "caBundle": "Q0E="}
