"""The conformance suites, a folder each."""
