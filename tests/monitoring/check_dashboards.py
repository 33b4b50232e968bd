"""Checks dashboards against Grafana's own schema, as grafana-foundation-sdk has it.

Usage: check_dashboards.py FILE...

The SDK reads JSON into typed models, drops the keys that it does not know, and checks no values.
So a key that does not survive a round trip is unknown, and values are checked against the models'
type annotations.
"""

import enum
import json
import sys
import types
import typing
from collections.abc import Iterator
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import units
from grafana_foundation_sdk.models.dashboard import Dashboard, Panel

PANEL_TYPES = {"heatmap", "stat", "timeseries"}
UNITS = {value for name, value in vars(units).items() if name[0].isupper()}


def dropped_keys(written: object, understood: object, path: str) -> Iterator[str]:
    if isinstance(written, dict) and isinstance(understood, dict):
        for key, value in written.items():
            if key in understood:
                yield from dropped_keys(value, understood[key], f"{path}.{key}")
            elif value is not None:
                yield f"{path}.{key} is not in the schema"
    elif isinstance(written, list) and isinstance(understood, list):
        for index, (mine, theirs) in enumerate(zip(written, understood, strict=True)):
            yield from dropped_keys(mine, theirs, f"{path}[{index}]")


def is_of_type(value: object, hint: object) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(is_of_type(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(is_of_type(item, arguments[0]) for item in value)
    if isinstance(hint, enum.EnumMeta):
        return value in list(hint)
    if hint is float:
        return isinstance(value, int | float)
    # The SDK leaves a few nested models as plain dictionaries.
    is_model = hasattr(hint, "from_json") and isinstance(value, dict)
    return is_model or not isinstance(hint, type) or isinstance(value, hint)


def mistyped_values(model: object, path: str) -> Iterator[str]:
    if isinstance(model, list):
        for index, item in enumerate(model):
            yield from mistyped_values(item, f"{path}[{index}]")
    elif hasattr(model, "to_json"):
        for field, hint in typing.get_type_hints(type(model)).items():
            value = getattr(model, field)
            if not is_of_type(value, hint):
                yield f"{path}.{field} cannot be {value!r}"
            yield from mistyped_values(value, f"{path}.{field}")


def faults_of(panel: Panel) -> Iterator[str]:
    unit = panel.field_config.defaults.unit if panel.field_config else None
    if panel.type_val not in PANEL_TYPES:
        yield f"{panel.title}: {panel.type_val} is not a known type of panel"
    if unit not in UNITS:
        yield f"{panel.title}: {unit} is not a known unit"
    if not panel.description:
        yield f"{panel.title}: it has no description"


def faults_in(file: Path) -> Iterator[str]:
    written = json.loads(file.read_text())
    dashboard = Dashboard.from_json(written)
    yield from dropped_keys(written, json.loads(JSONEncoder().encode(dashboard)), "")
    yield from mistyped_values(dashboard, "")
    for panel in dashboard.panels or []:
        if isinstance(panel, Panel):
            yield from faults_of(panel)


def main() -> None:
    register_default_plugins()
    faults = [f"{file}: {fault}" for file in sys.argv[1:] for fault in faults_in(Path(file))]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
