"""Scenarios that run on kind and on the local cluster. kind.json holds what kind did, and record.py rewrites it."""
