"""The operator under test: its target file, and how it is installed, started and stopped."""
