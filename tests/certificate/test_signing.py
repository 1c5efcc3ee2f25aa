import shutil
import subprocess

import pytest

from kubeproof_reports.certificate import signing
from tests.certificate.forgery import REJECTED, SAMPLE_KEY

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="the keys are openssl's")

RAW = "pkeyutl -verify -pubin -inkey public.pem -rawin -in bundle/SHA256SUMS -sigfile bundle/SHA256SUMS.sig"
HASHED = "dgst -sha256 -verify public.pem -signature bundle/SHA256SUMS.sig bundle/SHA256SUMS"


@pytest.fixture
def openssl(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: subprocess.run(["openssl", *words.split()], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("making", "checking"),
    [
        ("genpkey -algorithm ed25519 -out private.pem", RAW),
        ("ecparam -genkey -name prime256v1 -out private.pem", HASHED),
        ("genrsa -traditional -out private.pem 2048", HASHED),
    ],
)
def test_both_kubeproof_and_openssl_accept_a_signature(kubeproof, bundle, openssl, tmp_path, making, checking):
    openssl(making)
    openssl("pkey -in private.pem -pubout -out public.pem")
    kubeproof("verify", "bundle", "--key=public.pem").expect(REJECTED, "bad signature")
    signature = signing.sign(
        signing.load_private_key(tmp_path / "private.pem"), (bundle.folder / "SHA256SUMS").read_bytes()
    )
    (bundle.folder / "SHA256SUMS.sig").write_bytes(signature)
    openssl(checking)
    kubeproof("verify", "bundle", "--key=public.pem").expect(0, "consistent and authentic")
    kubeproof("verify", "bundle", "--key", SAMPLE_KEY).expect(REJECTED, "bad signature")
    kubeproof("verify", "bundle", "--key=private.pem").expect(4, "not a PEM public key", "-pubout")


def test_an_encrypted_key_needs_its_password(openssl, tmp_path):
    openssl("genpkey -algorithm ed25519 -aes256 -pass pass:sesame -out private.pem")
    assert signing.sign(signing.load_private_key(tmp_path / "private.pem", "sesame"), b"text")
    with pytest.raises(signing.BadKey, match="is encrypted; put its password in KUBEPROOF_KEY_PASSWORD"):
        signing.load_private_key(tmp_path / "private.pem")
    with pytest.raises(signing.BadKey, match="KUBEPROOF_KEY_PASSWORD is wrong"):
        signing.load_private_key(tmp_path / "private.pem", "barley")


@pytest.mark.parametrize("making", ["genrsa -out private.pem 1024", "genpkey -algorithm x25519 -out private.pem"])
def test_a_weak_or_unfit_key_is_refused(openssl, tmp_path, making):
    openssl(making)
    with pytest.raises(signing.BadKey, match="not a key of these kinds"):
        signing.load_private_key(tmp_path / "private.pem")


def test_an_empty_key_argument_does_not_pass_for_no_key(kubeproof, bundle):
    kubeproof("verify", bundle.folder, "--key=").expect(4, "cannot read")
