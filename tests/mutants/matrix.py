"""Which bugs were seen to fail each spec, and the holes in that."""

from dataclasses import dataclass

from tests.mutants.catalogue import instances, unknown_ids
from tests.mutants.verdict import Verdict


@dataclass(frozen=True)
class Matrix:
    specs: dict[str, list[str]]
    """The ids in each suite."""
    verdicts: list[Verdict]
    is_whole: bool
    """If not, only the specs that the selected bugs are aimed at are judged."""

    def rows(self, suite):
        """Each spec with the bugs that failed it. One that needs a fault does not show that a plain run can fail."""
        plain = [verdict for verdict in self.verdicts if verdict.suite == suite and not verdict.mutant.fault]
        spec_ids = self.specs[suite]
        aimed_at = {each for verdict in plain for name in verdict.mutant.fails for each in instances(name, spec_ids)}
        return {
            spec_id: [verdict.mutant.name for verdict in plain if spec_id in verdict.failed]
            for spec_id in spec_ids
            if self.is_whole or spec_id in aimed_at
        }

    def holes(self):
        found = unknown_ids(self.specs, [(verdict.suite, verdict.mutant) for verdict in self.verdicts])
        for verdict in self.verdicts:
            found += [f"{verdict.suite}/{verdict.mutant.name}: {each.splitlines()[0]}" for each in verdict.objections]
        for suite in self.specs:
            found += [f"no bug was seen to fail {spec_id}" for spec_id, bugs in self.rows(suite).items() if not bugs]
        return found

    def report(self):
        """Print it, and return the exit status."""
        for suite in self.specs:
            self._print_suite(suite)
        holes = self.holes()
        print("".join(f"\nHOLE  {hole}" for hole in holes))
        rows = [bugs for suite in self.specs for bugs in self.rows(suite).values()]
        caught = sum(not verdict.objections for verdict in self.verdicts)
        print(
            f"mutants: {caught} of {len(self.verdicts)} bugs caught, "
            f"{sum(map(bool, rows))} of {len(rows)} specs seen to fail, holes: {len(holes)}"
        )
        if not self.is_whole:
            print("This is not the whole matrix: only the selected bugs and the specs they aim at were judged.")
        return 1 if holes else 0

    def _print_suite(self, suite):
        rows, verdicts = self.rows(suite), [verdict for verdict in self.verdicts if verdict.suite == suite]
        if rows:
            print(f"\n{suite}: specs, and the bugs that failed them")
        for spec_id, bugs in rows.items():
            print(f"  {spec_id:{max(map(len, rows))}}  {', '.join(bugs) or 'NONE'}")
        if verdicts:
            print(f"\n{suite}: bugs")
        for verdict in verdicts:
            mutant, width = verdict.mutant, max(len(each.mutant.name) for each in verdicts)
            fault = f" under --fault={mutant.fault}" if mutant.fault else ""
            print(
                f"  {verdict.word}  {mutant.name:{width}}  {', '.join(mutant.fails)}{fault}; control {mutant.control}"
            )
