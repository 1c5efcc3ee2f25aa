import pytest

from tests.certificate.forgery import REJECTED, SAMPLE, SAMPLE_KEY, spec_in

FILES = ["conformance.yaml", "results.json", "junit.xml", "log.txt", "README.md", "badge.svg"]


def test_the_sample_of_version_1_is_authentic_with_its_key(kubeproof):
    kubeproof("verify", SAMPLE, "--key", SAMPLE_KEY).expect(
        0, "Result:    success", "success (27 passed)", "Timeouts:  reaction 40 s", "consistent and authentic"
    )


def test_without_a_key_no_bundle_is_called_authentic(kubeproof, bundle):
    kubeproof("verify", bundle.folder).expect(0, "consistent but unauthenticated: its signature is checked only")
    (bundle.folder / "SHA256SUMS.sig").unlink()
    kubeproof("verify", bundle.folder).expect(0, "consistent but unauthenticated: it is not signed")
    kubeproof("verify", bundle.folder, "--key", SAMPLE_KEY).expect(REJECTED, "has no signature")


@pytest.mark.parametrize("name", FILES)
def test_an_edited_file(kubeproof, bundle, name):
    bundle.append(name, "\n")
    kubeproof("verify", bundle.folder).expect(REJECTED, f"edited since the checksums were written: {name}")


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_whether_or_not_it_is_listed(kubeproof, bundle, name):
    (bundle.folder / name).unlink()
    kubeproof("verify", bundle.folder).expect(REJECTED, f"missing from the bundle: {name}")
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(REJECTED, f"missing from the bundle: {name}")


def test_missing_checksums(kubeproof, bundle):
    (bundle.folder / "SHA256SUMS").unlink()
    kubeproof("verify", bundle.folder).expect(REJECTED, "missing from the bundle: SHA256SUMS")


def test_an_added_file(kubeproof, bundle):
    (bundle.folder / "award.txt").write_text("best operator")
    kubeproof("verify", bundle.folder).expect(REJECTED, "not listed in SHA256SUMS: award.txt")


def test_a_forgery_that_is_consistent_fails_only_by_its_signature(kubeproof, bundle):
    with bundle.report() as report, bundle.results() as results:
        report["implementation"]["version"] = results["environment"]["operator"]["version"] = "2.0"
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(0, "unauthenticated")
    kubeproof("verify", bundle.folder, "--key", SAMPLE_KEY).expect(REJECTED, "bad signature")


@pytest.mark.parametrize("signature", [b"", bytes(64), b"not one"])
def test_a_damaged_signature(kubeproof, bundle, signature):
    (bundle.folder / "SHA256SUMS.sig").write_bytes(signature)
    kubeproof("verify", bundle.folder, "--key", SAMPLE_KEY).expect(REJECTED, "bad signature")


def drop_a_spec(results):
    results["specs"].remove(spec_in(results, "BJ-13"))
    results["selected"] -= 1


def fail_a_spec(results):
    spec_in(results, "BJ-13")["outcome"] = results["verdict"] = "failed"


def setting(id, **fields):
    return lambda results: (spec_in(results, id) if id else results).update(fields)


def adding(**fields):
    return lambda results: results["specs"].append(spec_in(results, "BJ-13") | fields)


FORGED_RESULTS = {
    "specs of broadcastjob are missing from the results: BJ-13": drop_a_spec,
    "specs were run more than once: BJ-13": adding(),
    "not in the catalogue of broadcastjob: BJ-99": adding(id="BJ-99"),
    "specs of no reported suite: Q-01": adding(id="Q-01", suite="queueing", outcome="failed"),
    "the level of BJ-13 in the results is not the catalogue's": setting("BJ-13", level="extended"),
    "the requirement of BJ-13 in the results": setting("BJ-13", requirement="Anything goes."),
    "a core spec cannot be unsupported: BJ-13": setting("BJ-13", outcome="unsupported"),
    "broadcastjob.result is success, and should be failure": fail_a_spec,
    "broadcastjob.result is success, and should be partial": setting("BJ-13", outcome="skipped"),
    "result is success, and should be failure": setting("BJ-13", outcome="known_failure"),
    "broadcastjob.extended.statistics.passed is 9, and should be 8": setting("BJ-32", outcome="unsupported"),
    "the run's verdict is passed, and its specs show failed": setting("BJ-13", outcome="failed"),
    "result is success, and should be partial": setting("BJ-13", exercised="operator"),
    "the run could not judge BJ-13": setting("BJ-13", outcome="error"),
    "a certificate is one plain run": setting(None, options=["--repeat=2"]),
    "the run was interrupted": setting(None, verdict="interrupted"),
    "did not judge every spec: the operator exited": setting(None, verdict="failed", reason="the operator exited"),
    "the run selected 40 specs, and has results for 36": setting(None, selected=40),
    "the results name no one build": lambda results: results["environment"]["operator"].update(digest=None),
    "cluster.nodes is simulated, and should be mixed": lambda each: each["environment"].update(real_containers=True),
    "results.json: version: ": setting(None, version=2),
}


@pytest.mark.parametrize("reason", FORGED_RESULTS)
def test_forged_results_with_new_checksums(kubeproof, bundle, reason):
    with bundle.results() as results:
        FORGED_RESULTS[reason](results)
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)


FORGED_REPORTS = {
    "unknown catalogue sha256:000": lambda report: report["suites"][0].update(catalogue="sha256:" + "0" * 64),
    "of the suite queueing": lambda report: report["suites"][0].update(name="queueing"),
    "a suite is reported twice": lambda report: report["suites"].append(
        dict(report["suites"][0], core=CORE, extended=None)
    ),
    "implementation.digest is sha256:111": lambda report: report["implementation"].update(digest="sha256:" + "1" * 64),
    "implementation.project is kruise": lambda report: report["implementation"].update(project="kruise"),
    "cluster.kind is kind, and should be local": lambda report: report["cluster"].update(kind="kind"),
    "date is 2030": lambda report: report.update(date="2030-01-01T00:00:00Z"),
    ": result is partial, and should be success": lambda report: report.update(result="partial"),
    "supportedFeatures is": lambda report: report["suites"][0]["extended"]["supportedFeatures"].append("magic"),
    "broadcastjob.extended is None": lambda report: report["suites"][0].pop("extended"),
    "conformance.yaml: endorsedBy: ": lambda report: report.update(endorsedBy="everyone"),
    "conformance.yaml: suites: ": lambda report: report.update(suites=[]),
    "kubeproof.dev/v2; this kubeproof reads": lambda report: report.update(apiVersion="kubeproof.dev/v2"),
}
CORE = {"result": "success", "statistics": {"passed": 27, "failed": 0, "skipped": 0}}


@pytest.mark.parametrize("reason", FORGED_REPORTS)
def test_a_forged_report_with_new_checksums(kubeproof, bundle, reason):
    with bundle.report() as report:
        FORGED_REPORTS[reason](report)
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("junit.xml", '" />', '"><failure /></testcase>', "junit.xml disagrees with results.json on BJ-00"),
        ("junit.xml", 'name="BJ-13 ', 'name="BJ-12 ', "junit.xml disagrees with results.json on BJ-12, BJ-13"),
        ("log.txt", "PASSED  BJ-13", "FAILED  BJ-13", "log.txt disagrees with results.json on BJ-13"),
        ("log.txt", "PASSED  BJ-13", "FAILED  BJ-13\nPASSED  BJ-13", "log.txt disagrees with results.json on BJ-13"),
        ("log.txt", "the run 4c8dff", "the run 000000", "log.txt disagrees with conformance.yaml"),
        ("badge.svg", "broadcastjob<", "broadcastjob, training<", "badge.svg disagrees with conformance.yaml"),
        ("badge.svg", ">success<", ">failure<", "badge.svg disagrees with conformance.yaml"),
        ("README.md", "**success**", "**partial**", "README.md disagrees with conformance.yaml"),
    ],
)
def test_files_that_disagree_with_new_checksums(kubeproof, bundle, name, old, new, reason):
    bundle.replace(name, old, new)
    bundle.recompute_checksums()
    kubeproof("verify", bundle.folder).expect(REJECTED, reason)
