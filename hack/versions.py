"""Runs the checks of lists and watches, and a spec of each suite, on each supported version of Kubernetes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from kubeproof.system import binaries

_WATCHES = "tests/clusters/test_watches.py"
_SPECS = "--focus=^(BJ|TJ|Q|S)-01"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=binaries.TESTED_KUBERNETES + binaries.MAINTAINED_KUBERNETES)
    parser.add_argument("--etcd", type=Path, help="also run each version with this etcd")
    arguments = parser.parse_args()
    verdicts = {}
    for version in arguments.versions:
        verdicts[version] = _passes(f"--kubernetes-version={version}")
        if arguments.etcd:
            fetched = binaries.control_plane(version, None)
            assert fetched
            with tempfile.TemporaryDirectory() as assets:
                for name in binaries.CONTROL_PLANE:
                    Path(assets, name).symlink_to(arguments.etcd.absolute() if name == "etcd" else fetched / name)
                verdicts[f"{version} with {arguments.etcd}"] = _passes(f"--assets={assets}")
    for name, passed in verdicts.items():
        print(f"{'ok' if passed else 'FAILED':7} {name}")
    return 0 if all(verdicts.values()) else 1


def _passes(option: str) -> bool:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "kubeproof", "run", option, f"--out={out}"]
        return [subprocess.call([*command, selection]) for selection in (_WATCHES, _SPECS)] == [0, 0]


if __name__ == "__main__":
    sys.exit(main())
