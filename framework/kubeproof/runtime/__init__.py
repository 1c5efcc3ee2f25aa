"""Really running the target's pods on the local cluster: rootless, in namespaces made by bubblewrap."""
