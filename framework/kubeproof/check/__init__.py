"""The engine of `kubeproof check`."""
