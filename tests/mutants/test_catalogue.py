"""The quick part of `nox -s mutants`: the planted bugs still fit the operator's source."""

import ast

import pytest

from tests.mutants.mutant import OPERATOR, mutants_by_suite

MUTANTS = {f"{suite}/{mutant.name}": mutant for suite, mutants in mutants_by_suite().items() for mutant in mutants}


@pytest.mark.parametrize("name", MUTANTS)
def test_the_bug_can_be_planted(name, tmp_path):
    mutant = MUTANTS[name]
    copy = mutant.plant(tmp_path).parent
    for file, _, _ in mutant.edits:
        assert (copy / file).read_text() != (OPERATOR / file).read_text()
        if file.endswith(".py"):
            ast.parse((copy / file).read_text())
    assert mutant.fails
    assert mutant.control not in mutant.fails
