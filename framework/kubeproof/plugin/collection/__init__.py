"""Which specs there are, what the target says of them, and which of them run."""
