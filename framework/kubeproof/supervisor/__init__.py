"""The one process per run that owns the cluster, the operator and the simulated kubelet."""
