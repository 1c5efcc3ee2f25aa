"""Print the target file's JSON Schema, which is published as docs/reference/target.schema.json."""

import importlib
import json

from pydantic import BaseModel

# Reading the fields' docstrings takes a tenth of a second, which no run should pay.
BaseModel.model_config["use_attribute_docstrings"] = True
model = importlib.import_module("kubeproof.targets.schema").TargetFile
print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}, indent=2))
