"""What a certificate says that only the target file and the command line know."""

import dataclasses
from pathlib import Path
from typing import Any

from kubeproof.settings import ENVIRONMENT, Settings
from kubeproof.suites import package_of
from kubeproof.targets.digest import artifact_digest
from kubeproof.targets.target import Target
from kubeproof.targets.variables import Variables
from kubeproof_reports.certificate.catalogue import Catalogue
from kubeproof_reports.certificate.readme import Steps
from kubeproof_reports.certificate.report import Timeouts
from kubeproof_reports.certificate.verdict import StatedSuite, Statement
from kubeproof_reports.results import Results


def statement_of(target: Target, settings: Settings, catalogues: list[Catalogue]) -> Statement:
    vendor, timeouts = target.file.implementation, settings.timeouts
    stated = Timeouts(scale=timeouts.scale, overrides=dict(timeouts.overrides))
    suites = [StatedSuite(each, package_of(each.suite).version, _dialect(target, each.suite)) for each in catalogues]
    return Statement(suites, vendor.organization, vendor.url, vendor.contact, stated if stated != Timeouts() else None)


def steps_of(target: Target, settings: Settings, suites: list[str], results: Results) -> Steps:
    """With what the run chose for itself, and without what belongs to this machine."""
    environment = results.environment
    assert environment
    assert environment.operator
    is_local = environment.cluster == "local"
    portable = dataclasses.replace(
        settings,
        cluster=environment.cluster,
        kubernetes_version=environment.kubernetes.removeprefix("v") if is_local else None,
        target=target.path.name if Path(settings.target or "").is_absolute() else settings.target,
        run_as=environment.operator.run_as,
        webhook_host=settings.webhook_host and "ADDRESS",
        assets=None,
        cluster_name=None,
        kubeconfig=None,
        context=None,
    )
    return Steps(
        ["kubeproof", "certify", *suites, *portable.flags(ENVIRONMENT), f"--seed={results.seed}", "--out=DIR"],
        {name: parameter.description for name, parameter in target.file.parameters.items()},
        artifact_digest(target, "the file", str(target.path)),
    )


def _dialect(target: Target, suite: str) -> dict[str, Any] | None:
    """As written, since a parameter may be secret. A file that it names stands as its digest."""
    written = target.file.suites[suite].dialect
    files = {
        field: artifact_digest(target, f"suites.{suite}.dialect.{field}", value)
        for field, value in Variables(target).expand(written).items()
        if isinstance(value, str) and Path(value).is_absolute() and Path(value).is_file()
    }
    return written | files or None
