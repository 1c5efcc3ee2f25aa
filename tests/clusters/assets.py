"""A control plane whose API server has other flags than kubeproof gives it."""

import shlex

from kubeproof.system import binaries


def assets_with(project, *server_flags):
    """Returns the option that names it."""
    fetched = binaries.control_plane(None, None)
    for name in binaries.CONTROL_PLANE:
        flags = shlex.join(server_flags if name == "kube-apiserver" else ())
        project.write(f"assets/{name}", f'#!/bin/sh\nexec {shlex.quote(str(fetched / name))} "$@" {flags}\n').chmod(
            0o755
        )
    return f"--assets={project.folder / 'assets'}"
