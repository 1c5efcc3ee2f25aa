"""The proxy between an operator and the API server: what it records, and the faults that it injects."""
