"""Simulated nodes, and the kubelet that stands behind them."""
