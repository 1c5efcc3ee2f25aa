"""Image archives, made of this machine's programs."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from kubeproof.system.platform import ARCHITECTURE


def packed(entries):
    """Each has a name, then bytes or a type and a link's target, and perhaps further fields, such as its mode."""
    with tarfile.open(fileobj=(result := io.BytesIO()), mode="w") as archive:
        for name, content, *more in entries:
            member = tarfile.TarInfo(name)
            member.mode, member.size = 0o755, len(content) if isinstance(content, bytes) else 0
            if not isinstance(content, bytes):
                member.type, member.linkname = content
            archive.addfile(
                member.replace(**more[0]) if more else member,
                io.BytesIO(content) if isinstance(content, bytes) else None,
            )
    return result.getvalue()


def write_archive(path, *layers, config=None, architecture=ARCHITECTURE, name="it:1", compress=bytes):
    """Returns the image's id."""
    layers = {f"{number}.tar": packed(entries) for number, entries in enumerate(layers)}
    ids = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers.values()]
    described = {"architecture": architecture, "os": "linux", "config": config or {}}
    described = json.dumps(described | {"rootfs": {"type": "layers", "diff_ids": ids}}).encode()
    manifest = json.dumps([{"Config": "config.json", "RepoTags": [name], "Layers": [*layers]}]).encode()
    path.write_bytes(
        packed(
            [
                *((file, compress(layer)) for file, layer in layers.items()),
                ("config.json", described),
                ("manifest.json", manifest),
            ]
        )
    )
    return f"sha256:{hashlib.sha256(described).hexdigest()}"


def programs(*names):
    """Of this machine, with their libraries."""
    files = {}
    for name in names:
        files[f"bin/{name}"] = Path(shutil.which(name)).read_bytes()
        libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", shutil.which(name)], text=True))
        files |= {library[1:]: Path(library).read_bytes() for library in libraries}
    return [*files.items()]
