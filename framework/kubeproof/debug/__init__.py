"""Explaining a failure: what was there, what happened, and the likely cause."""
