"""`kubeproof certify`: a run of whole suites that nothing around it can bend, and its bundle."""

import dataclasses
import os
import sys
from argparse import Namespace
from pathlib import Path

from kubeproof.cli import catalogue, verify
from kubeproof.cli.collection import forget_pytest_settings
from kubeproof.cli.run import claimed_suites
from kubeproof.cli.statement import statement_of, steps_of
from kubeproof.cli.transcript import follow
from kubeproof.debug.redaction import redactor_for
from kubeproof.errors import BadInput, ClusterError
from kubeproof.settings import Settings
from kubeproof.suites import suite_named
from kubeproof.system.console import say
from kubeproof.system.redaction.redactor import Redactor
from kubeproof.targets.digest import process_digest
from kubeproof.targets.inputs import inputs_of
from kubeproof.targets.target import Target, load_target, locate_target
from kubeproof.targets.variables import Variables
from kubeproof.timeouts import DEFAULTS
from kubeproof_reports import output
from kubeproof_reports.certificate import signing
from kubeproof_reports.certificate.bundle import remove_certificate, write_bundle
from kubeproof_reports.certificate.catalogue import Catalogue
from kubeproof_reports.certificate.rejected import Rejected, some
from kubeproof_reports.certificate.verdict import report_on
from kubeproof_reports.certificate.verify import verify as verify_bundle
from kubeproof_reports.results import EXIT_STATUS, Results


def main(arguments: Namespace) -> int:
    _leave_surroundings(arguments.words)
    settings = Settings.parsed(arguments)
    out = Path(arguments.kube_out)
    _prepare(out, settings)  # Before anything can go wrong, so that an old certificate is never read as this run's.
    if settings.target is None:
        raise BadInput("name the operator to certify with --target FILE, or --target bundled")
    target = load_target(locate_target(settings.target))
    redactor = redactor_for(target)
    key = _key(arguments.key)
    for name in arguments.selection:
        suite_named(name)
    suites = claimed_suites(sorted(set(arguments.selection)), target, by_default=True)
    suites = _certifiable(suites, target, is_named=bool(arguments.selection))
    _refuse_shorter_quiet(settings)
    _require_identifiable(target, settings)
    catalogues = _catalogues(suites)
    statement = statement_of(target, settings, catalogues)

    status = _run(suites, settings, arguments.workers, out, redactor)
    if not (out / output.RESULTS).exists():
        say("no certificate: the run ended without results")
        return EXIT_STATUS["interrupted"] if status < 0 else status if status > 1 else EXIT_STATUS["error"]
    try:
        results = Results.load(out / output.RESULTS)
        # The one is hundreds of files that repeat results.json, and nothing can vouch for what is in the other.
        output.remove(out, output.ALLURE, output.CLUSTER_LOGS)
        write_bundle(out, report_on(results, statement), steps_of(target, settings, suites, results), key)
        verified = verify_bundle(out, key.public_key() if key else None, catalogues)
    except Rejected as reason:
        remove_certificate(out)
        say(f"no certificate: {reason}")
        return status if status > 0 else EXIT_STATUS["error"]
    except OSError as error:
        remove_certificate(out)
        raise ClusterError(f"cannot write the bundle to {out}: {error.strerror}") from None
    print()
    verify.show(verified)
    signed = f"signed with the key {signing.fingerprint(key.public_key())}" if key else "not signed"
    print(f"The bundle is in {out}, and is {signed}.")
    return verify.exit_status(verified.report)


def _leave_surroundings(words: list[str]) -> None:
    forget_pytest_settings()
    for name in ("PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTHONINSPECT"):
        os.environ.pop(name, None)
    if sys.flags.optimize:  # It has cost this process its asserts, and perhaps the docstrings that are requirements.
        os.execv(sys.executable, [sys.executable, "-P", "-m", "kubeproof", *words])


def _prepare(out: Path, settings: Settings) -> None:
    """Whatever is in the folder would be part of the bundle, and be published with it."""
    try:
        if (out / ".kubeproof").exists():
            output.prepare(out, lambda: inputs_of(settings, []))
        if out.exists() and (others := [path.name for path in out.iterdir() if not path.name.startswith(".")]):
            raise BadInput(f"a bundle needs a folder of its own, and {out} holds {some(others)}")
        output.prepare(out)
    except OSError as error:
        raise BadInput(f"cannot write the bundle to {out}: {error.strerror}") from None


def _key(file: str | None) -> signing.PrivateKey | None:
    password = os.environ.pop(signing.PASSWORD_VARIABLE, None)  # The operator would inherit it.
    try:
        return None if file is None else signing.load_private_key(Path(file), password)
    except signing.BadKey as problem:
        raise BadInput(str(problem)) from None


def _certifiable(suites: list[str], target: Target, *, is_named: bool) -> list[str]:
    kept = list(suites)
    for name in suites:
        if reason := suite_named(name).why_uncertifiable(Variables(target).expand(target.file.suites[name].dialect)):
            kept.remove(name)
            problem = f"{reason}, and exercise nothing of {target.name}"
            if is_named or not kept:
                raise target.wrong(f"suites.{name}", problem)
            say(f"leaving out {name}: {problem}")
    return kept


def _refuse_shorter_quiet(settings: Settings) -> None:
    if settings.timeout_scale < 1 or settings.timeouts.seconds("quiet") < DEFAULTS["quiet"]:
        raise BadInput(
            "a certificate cannot have a --timeout-scale below 1 or a shorter `quiet`: "
            "a spec that gives the operator time to do wrong would pass too easily"
        )


def _require_identifiable(target: Target, settings: Settings) -> None:
    """Saves a run that could end in no certificate. Where the cluster may choose `pods`, only the run can tell."""
    if settings.run_as == "manual":
        raise BadInput("kubeproof cannot tell which build you start by hand, so --run-as manual cannot be certified")
    run = target.file.run
    has_pods = run.pods and (settings.cluster in ("kind", "auto") or not run.process)
    way = settings.run_as or ("pods" if has_pods else "process" if run.process else "installed")
    if way == "process" and run.process and process_digest(target, run.process, Variables(target)) is None:
        problem = f"{run.process.command[0]} only launches the operator, or is not there"
        advice = "name the file or folder whose digest is to be certified"
        raise target.wrong("run.process.artifact", f"{problem}; {advice}")
    if way == "installed" and run.installed and not (run.installed.deployment or run.installed.artifact):
        raise target.wrong("run.installed", "a certificate records what was tested; name a deployment or an artifact")


def _catalogues(suites: list[str]) -> list[Catalogue]:
    catalogues = list(catalogue.from_code(suites))
    for coded in catalogues:
        if changes := list(catalogue.differences(coded)):
            raise BadInput(
                f"the suite {coded.suite} is not as catalogued: {some(changes)}. "
                f"If it is your own, run `kubeproof catalogue {coded.suite}` and publish what it writes"
            )
    return catalogues


def _run(suites: list[str], settings: Settings, workers: int | None, out: Path, redactor: Redactor) -> int:
    lines: list[str] = []

    def note(line: str) -> None:
        lines.append(line)
        print(redactor.text(line), end="", flush=True)

    options = [*dataclasses.replace(settings, out=str(out)).flags(), *([] if workers is None else [f"-n{workers}"])]
    status = follow(["run", "--for-certificate", *suites, *options], note)
    log = redactor.text("".join(lines)).replace(f"reports in {out}", "reports in this folder")
    try:
        output.write(out, output.LOG, log)
    except OSError as error:
        raise ClusterError(f"cannot write the log to {out}: {error.strerror}") from None
    return status
