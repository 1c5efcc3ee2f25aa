"""Measuring which of the operator's own statements a run reaches."""
