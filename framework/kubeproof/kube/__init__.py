"""What the `kube` fixture gives to a spec."""
