"""Standing in for cert-manager, where the cluster has none."""
