"""Python plugins on a private, real kube-scheduler, and its decisions explained."""

from kubeproof.scheduling.decision import Decision, Row
from kubeproof.scheduling.nodenumber import NodeNumber
from kubeproof.scheduling.plugins import PluginFailed, load_plugin
from kubeproof.scheduling.scheduler import Scheduler

__all__ = ["Decision", "NodeNumber", "PluginFailed", "Row", "Scheduler", "load_plugin"]
