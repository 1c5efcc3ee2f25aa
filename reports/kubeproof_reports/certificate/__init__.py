"""Certificates: the catalogues that define conformance, writing a bundle, and verifying one."""
