"""Watch, record, then assert."""
