import subprocess
import sys
from importlib.metadata import version

import pytest

from kubeproof.targets.target import load_target, locate_target
from kubeproof_reports.certificate.catalogue import BUILT_IN, built_in, current, every_catalogue, store
from tests.project import ROOT

# Certificates in the world name these. Add each release's, and never change or remove one.
RELEASED = {
    "sha256:ebf5d30a0d66e52e3b0a493c5018326de8e8026c33549ae61655dad8f793814b",  # broadcastjob 0.1.0
    "sha256:2c76f854d1fe66b34823cb8431f48708fc423049223e53631a16c55305622041",  # queueing 0.1.0
    "sha256:594934bb1891777bfc4b9fc0d95ad0c411f7aa401416221976ec21591c1b63e8",  # scheduling 0.1.0
    "sha256:0c06556e1892dff261a89e19e5d40a0428058f04ee055a84a690550b7e7298a7",  # training 0.1.0
    "sha256:9c3e6f167d07f83646d21afc873b6474ec4b32bba49a012b1f85a312ba2a3355",  # broadcastjob 0.2.0
    "sha256:4fe0a275adb37e24683627f6ab65529569cdda5f392da1e932305d9d0da906f7",  # operator 0.2.0
    "sha256:cbe496ec6e6d88390ddbbc359cd5727feb279fdb894819eb8f54688c7911d7f6",  # queueing 0.2.0
    "sha256:d8d0b4b4486f3a287e94ec192db0b4318354ee06ed6173eda317f37f8b6f4da4",  # training 0.2.0
}


def test_the_committed_catalogues_are_the_codes(project):
    project.kubeproof("catalogue", "--check").expect(0)


def test_the_page_of_specs_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "hack/catalogue_page.py"], text=True)
    assert page == (ROOT / "docs/reference/catalogue.md").read_text(), (
        "run python hack/catalogue_page.py > docs/reference/catalogue.md"
    )


def test_every_released_catalogue_is_still_known():
    assert RELEASED - {catalogue.digest for catalogue in built_in()} == set()


def test_every_released_id_keeps_its_meaning():
    released = [catalogue for catalogue in every_catalogue(BUILT_IN) if catalogue.digest in RELEASED]
    assert len(released) == len(RELEASED)
    for catalogue in released:
        assert catalogue.beyond(current(BUILT_IN, catalogue.suite)) == []


@pytest.mark.parametrize("change", [{"id": "A"}, {"level": "extended"}, {"feature": "a"}, {"requirement": "MAY"}])
def test_a_change_of_meaning_is_seen(change):
    catalogue = current(BUILT_IN, "broadcastjob")
    assert catalogue.beyond(with_first_spec(catalogue, **change)) == [catalogue.specs[0].id]


def test_the_bundled_operator_has_this_releases_version():
    assert load_target(locate_target("bundled")).file.implementation.version == version("kubeproof")


def with_first_spec(catalogue, **fields):
    first, *others = catalogue.specs
    return catalogue.model_copy(update={"specs": [*others, first.model_copy(update=fields)]})


@pytest.mark.parametrize(
    "change",
    [
        {"id": "BJ-99"},
        {"level": "extended"},
        {"feature": "other"},
        {"requirement": "A job MAY run."},
        {"configurations": ["lenient"]},
        {"real_containers": True},
    ],
)
def test_the_digest_follows_what_a_certificate_claims(change):
    catalogue = current(BUILT_IN, "broadcastjob")
    assert with_first_spec(catalogue, **change).digest != catalogue.digest
    assert with_first_spec(catalogue, since="9.9").digest == catalogue.digest


def test_a_replaced_catalogue_stays_known(tmp_path):
    first = current(BUILT_IN, "broadcastjob")
    second = with_first_spec(first, level="extended")
    for catalogue in (first, second, second):
        store(tmp_path, catalogue)
    assert current(tmp_path, "broadcastjob") == second
    assert every_catalogue(tmp_path) == [second, first]
