"""Findings as their reader gets them: steps, evidence, and a stored scenario."""
