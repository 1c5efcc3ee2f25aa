"""Errors whose message is the whole story, so they are shown without a traceback."""


class KubeproofError(Exception):
    """Something that the user can mend from the message alone."""


class BadInput(KubeproofError):
    """A file, flag or argument is wrong."""


class BadTarget(BadInput):
    """What the target gives a suite is wrong, so that none of its specs can be judged. It ends the run."""


class ClusterError(KubeproofError):
    """The cluster or the machine let the spec down, which says nothing about the operator."""


class OperatorExited(KubeproofError):
    """The operator under test ended without being asked to."""


class RunAborted(KubeproofError):
    """No further spec can run."""
