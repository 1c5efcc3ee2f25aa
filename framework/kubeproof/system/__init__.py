"""What kubeproof needs of the machine: processes, ports, certificates and binaries."""
