"""What a coordinator asks of the run on another build. By itself it stands for there being none."""

from kubeproof.check.judging import Trial
from kubeproof.check.planning import Job
from kubeproof.check.triage import Triage


class Partner:
    @property
    def is_waited_for(self) -> bool:
        """It may yet bring work."""
        return False

    def note_start(self, job: Job) -> None: ...

    def note_trial(self, trial: Trial) -> None:
        """While it still has its trace."""

    def take_news(self) -> bool:
        """Whether `to_triage` may have changed since this was last asked."""
        return False

    def jobs(self) -> list[Job]:
        """The further trials that a comparison needs now."""
        return []

    def to_triage(self, trials: list[Trial]) -> list[Trial]:
        return trials

    def end(self, deadline: float, found: Triage) -> float:
        return deadline
