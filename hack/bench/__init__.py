"""The benchmarks behind docs/explanation/performance.md."""
