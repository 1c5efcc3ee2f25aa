"""Print the target file's JSON Schema, which is published as docs/reference/target.schema.json."""

import json

from kubeproof.targets.schema import TargetFile

schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **TargetFile.model_json_schema()}
print(json.dumps(schema, indent=2))
