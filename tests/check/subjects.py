"""Samples and schemas for the tests of what is generated from them, with no cluster."""

from kubeproof.check.dialect import Dialect
from kubeproof.check.generation.edits import Edits
from kubeproof.check.generation.survey import Survey
from kubeproof.check.generation.values import Values
from kubeproof.check.rule import Need, Subject
from kubeproof.check.scenario import Sample
from kubeproof.check.trace import Baseline

TEXT, NUMBER, SWITCH = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
MAP = {"type": "object", "additionalProperties": TEXT}


def block(required=(), **fields):
    return {"type": "object", "properties": fields, "required": [*required]}


def listing(item):
    return {"type": "array", "items": item}


def subject_of(schema, spec, *, seed=0, examples=(), dry_run=lambda manifest: None, shard=(1, 1), **dialect):
    manifest = {"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "a"}, "spec": spec}
    dialect = Dialect(samples=["a"], **dialect)
    values = Values("busybox", [{"spec": each} for each in examples])
    edits = Edits(manifest, {"properties": {"spec": schema}}, values, dialect.values)
    survey = Survey(edits, dialect, dry_run, str(seed), shard)
    return Subject(Sample("a.yaml", manifest), Baseline(1, 1), survey, dialect, str(seed), frozenset(Need))


def specs_of(subject):
    """What each edit that is planned makes of the spec, by its name."""
    survey = subject.survey
    accepted = filter(None, (survey.edit(each.name) for each in survey.planned()))
    return {each.name: survey.manifest([each])["spec"] for each in accepted}
