"""Keeping secrets out of all that kubeproof prints or stores. Every text passes through `Redactor.text`."""
