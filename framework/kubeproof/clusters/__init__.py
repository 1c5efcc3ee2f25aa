"""Where specs run: a local control plane, kind, or a cluster that already exists."""
