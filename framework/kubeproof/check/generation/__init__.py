"""Inputs and scenarios, from a sample and its schema."""
