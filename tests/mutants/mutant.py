import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import kubeproof_operator
from kubeproof.api.documents import read_documents, to_yaml

OPERATOR = Path(kubeproof_operator.__file__).parent


@dataclass(frozen=True)
class Mutant:
    name: str
    edits: list[tuple[str, str, str]]
    """A file of the operator, a text that stands in it once, and what takes its place."""
    fails: dict[str, str]
    """The specs that must fail, each with a text that its failure must show: the step, or the difference."""
    control: str
    """A spec that must still pass, as an operator that does nothing proves nothing."""
    fault: str | None = None
    """As `--fault` takes it, for a bug that its whole suite must pass without that fault."""
    timeout_scale: int = 1
    """Above 1 if the bug shows only when the operator restarts within one of the spec's timers."""
    outcome: str = "failed"
    """Or `advice`, for a bug that breaks only a SHOULD."""
    source: ClassVar[Path] = OPERATOR

    def plant(self, folder):
        """Copy the operator into the folder with this bug in it, and return the copy's target file."""
        copy = self.edited_copy(folder)
        [target] = read_documents(copy / "target.yaml")
        target["run"]["process"].setdefault("env", {})["PYTHONPATH"] = str(folder)
        (copy / "target.yaml").write_text(to_yaml(target))
        return copy / "target.yaml"

    def edited_copy(self, folder):
        copy = shutil.copytree(self.source, folder / self.source.name, ignore=shutil.ignore_patterns("__pycache__"))
        for file, old, new in self.edits:
            text = (copy / file).read_text()
            assert text.count(old) == 1, f"{self.name}: {file} has {old!r} {text.count(old)} times"
            (copy / file).write_text(text.replace(old, new))
        return copy
