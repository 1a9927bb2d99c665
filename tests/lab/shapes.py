"""Holds documents to the JSON Schemas in schemas/."""

import functools
import json
from typing import Any

import jsonschema

from lab.host import REPOSITORY


@functools.cache
def validator(kind: str) -> Any:
    schema = json.loads((REPOSITORY / f"schemas/{kind}.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def faults(kind: str, document: object) -> list[str]:
    return [
        f"{'.'.join(map(str, fault.absolute_path))}: {fault.message[:200]}"
        for fault in validator(kind).iter_errors(document)
    ]
