"""The streams of `exec` and `port-forward`, as the API server asks a kubelet for them."""
