"""Which worker runs which spec or fault trial next."""
