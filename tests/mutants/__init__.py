"""Bugs planted in a copy of the bundled operator, to show that the suites can fail. One module for each suite."""
