"""Broken scheduler configurations and broken plugins, planted through the target's dialect."""

import json

from tests.mutants.mutant import Mutant

PLUGIN = """
class NodeNumber:
    def __init__(self, reverse=False):
        self.reverse = reverse

    def score(self, pod, node):
        ours, theirs = pod["metadata"]["name"][-1], node["metadata"]["name"][-1]
        if not (ours.isdigit() and theirs.isdigit()):
            return 0
        return 10 if (ours == theirs) != self.reverse else 0
"""


def in_dialect(**fields):
    return ("target.yaml", "  scheduling: {}", f"  scheduling: {json.dumps({'dialect': fields})}")


def without(plugin, point, fails, control="S-09"):
    profile = {"plugins": {point: {"disabled": [{"name": plugin}]}}}
    return Mutant(f"no-{plugin}-{point}", [in_dialect(profile=profile)], fails, control)


def broken(name, old, new, fails, control="S-01"):
    """The plugin is appended to a file of the copied operator, where a parameter's default can point at it."""
    assert PLUGIN.count(old) == 1
    anchor = 'MANIFESTS = Path(__file__).with_name("manifests")\n'
    parameter = "parameters:\n  PLUGIN: {description: the plugin, default: __init__.py, path: true}\n"
    edits = [
        ("__init__.py", anchor, anchor + PLUGIN.replace(old, new)),
        ("target.yaml", "parameters:\n", parameter),
        in_dialect(nodeNumber="${PLUGIN}:NodeNumber"),
    ]
    return Mutant(name, edits, fails, control)


SCORE = "    def score(self, pod, node):\n"
PICKY = '    def filter(self, pod, node):\n        return None if self.score(pod, node) else "no match"\n\n' + SCORE

MUTANTS = [
    without(
        "NodeResourcesFit",
        "filter",
        {"S-01": "can no longer pass", "S-02": "No node has the CPU", "S-16": "NodeResourcesFit"},
    ),
    without("TaintToleration", "filter", {"S-03": "Only the plain node is open", "S-11": "doorman.seen"}, "S-06"),
    without("NodeAffinity", "score", {"S-04": "A preference"}),
    without("InterPodAffinity", "filter", {"S-05": "one waits"}),
    without("PodTopologySpread", "filter", {"S-05": "2 to a zone"}),
    without("SchedulingGates", "preEnqueue", {"S-06": "SchedulerError"}),
    without("DefaultPreemption", "postFilter", {"S-07": "the victim marked"}),
    without("NodeResourcesFit", "score", {"S-08": "A pod is "}),
    broken("second-character", '["name"][-1], node', '["name"][3], node', {"S-09": "assert"}),
    broken(
        "reverse-ignored", "!= self.reverse", "!= False", {"S-10": "matching node is avoided", "S-12": "300"}, "S-09"
    ),
    broken("letters-score-when-reversed", "return 0", "return 10 * self.reverse", {"S-10": "ends in a letter"}, "S-09"),
    broken("filters-as-well", SCORE, PICKY, {"S-13": "The best node is closed", "S-14": "ignorable extender is down"}),
    broken("float-score", "return 10 if", "return 10.0 if", {"S-15": "NodeNumber.score", "S-09": "returned 10.0"}),
]
