"""Comparing the operator with another build of it, which is called the base."""
