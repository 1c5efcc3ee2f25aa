"""Certificates that earlier releases wrote, in this release and in one whose suites have grown."""

import shutil

import pytest

from kubeproof_reports.certificate import catalogue as catalogues
from kubeproof_reports.certificate.catalogue import BUILT_IN, built_in, current, store
from kubeproof_reports.certificate.caveats import caveats_of
from kubeproof_reports.certificate.verify import verify
from kubeproof_reports.results import Results
from tests.certificate.forgery import FOUR_SUITES, OF_0_2_0, SAMPLE


def test_all_four_suites_verify_and_the_stock_schedulers_passes_are_disowned(kubeproof):
    finished = kubeproof("verify", FOUR_SUITES, "--key", FOUR_SUITES.with_suffix(".pem"))
    finished.expect(
        0,
        "Result:    success, with the caveats below",
        "The 16 passes of scheduling ran the stock scheduler and never exercised kubeproof-operator",
        "broadcastjob, by the catalogue of 0.1.0 (sha256:ebf5d30a0d66, 36 specs)",
        "queueing, by the catalogue of 0.1.0 (sha256:2c76f854d1fe, 40 specs)",
        "training, by the catalogue of 0.1.0 (sha256:0c06556e1892, 86 specs)",
        "consistent and authentic",
    )
    assert finished.output.count(" passes of ") == 1


def test_one_of_0_2_0_verifies(kubeproof):
    finished = kubeproof("verify", OF_0_2_0, "--key", OF_0_2_0.with_name(f"{OF_0_2_0.name}.pem"))
    finished.expect(0, "Result:    success", "broadcastjob, by the catalogue of 0.2.0", "consistent and authentic")


def test_a_superseded_catalogue_verifies_and_is_not_taken_for_the_current_one(kubeproof, tmp_path, monkeypatch):
    folder = shutil.copytree(BUILT_IN, tmp_path / "catalogues")
    before = current(folder, "broadcastjob")
    store(folder, before.model_copy(update={"specs": [*before.specs, before.specs[0].model_copy(update={"id": "A"})]}))
    monkeypatch.setattr(catalogues, "BUILT_IN", folder)
    built_in.cache_clear()
    try:
        finished = kubeproof("verify", SAMPLE)
    finally:
        built_in.cache_clear()
    finished.expect(0, "with the caveats below", "broadcastjob has been superseded", " specs: A", "36 specs)")


def caveats(suite, *, run_as="process", is_idle=False, own_catalogue=False, **fields):
    """Those about the passes or the origin of one of the four suites, had its certificate been a little different."""
    verified, results = verify(FOUR_SUITES), Results.load(FOUR_SUITES / "results.json")
    report = verified.report
    [(part, used)] = [pair for pair in zip(report.suites, verified.catalogues, strict=True) if pair[0].name == suite]
    tested = report.implementation.model_copy(update={"run_as": run_as, "digest": "sha256:build"})
    report = report.model_copy(update={"implementation": tested, "suites": [part.model_copy(update=fields)]})
    for spec in results.specs if is_idle else ():
        spec.requests = [each for each in spec.requests if each.verb in ("get", "list", "watch")]
    used = used.model_copy(update={"specs": used.specs[:1]}) if own_catalogue else used
    return " ".join(each for each in caveats_of(report, results, [used], built_in()) if "superseded" not in each)


@pytest.mark.parametrize(
    ("suite", "change", "caveat"),
    [
        ("scheduling", {"dialect": {"profile": {"schedulerName": "mine"}}}, "never exercised"),
        ("scheduling", {"dialect": {"nodeNumber": "kubeproof.scheduling:NodeNumber"}}, "never exercised"),
        ("scheduling", {"dialect": {"binary": "sha256:other"}}, "say nothing of the build"),
        ("scheduling", {"dialect": {"binary": "sha256:build"}, "run_as": "installed"}, None),
        ("training", {}, None),
        ("training", {"is_idle": True}, "wrote nothing in any"),
        ("training", {"run_as": "installed"}, "without a check that they exercised"),
        ("training", {"own_catalogue": True}, "is not one of kubeproof's"),
    ],
)
def test_what_an_old_certificate_still_tells(suite, change, caveat):
    found = caveats(suite, **change)
    assert caveat in found if caveat else not found
