"""Checks one source of settings, and words a mistake so that it can be put right."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect

from agent.setup.schema import SettingsFile

Values = dict[str, Any]  # Some settings, in the shape of the TOML file.


class SettingsError(Exception):
    """The message names the file, the key and what is allowed there."""


def validate(values: Values, origin: str) -> None:
    try:
        msgspec.convert(values, SettingsFile)
    except msgspec.ValidationError as error:
        mistake = _mistake(values, inspect.type_info(SettingsFile), "") or error
        raise SettingsError(f"{origin}: {mistake}.") from None


def _mistake(value: Any, kind: inspect.Type, key: str) -> str:
    """The first mistake at or under `key`. msgspec finds them too, but names neither map keys nor choices."""
    kind = _bare(kind)
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in kind.fields}
        return _mistake_in_table(value, fields, key) or _incomplete(value, kind, key)
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        names = kind.key_type.values if isinstance(kind.key_type, inspect.LiteralType) else value
        return _mistake_in_table(value, {str(name): kind.value_type for name in names}, key)
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list | tuple):
        found = (_mistake(item, kind.item_type, f"{key}[{n}]") for n, item in enumerate(value))
        return next(filter(None, found), "")
    wanted = _wanted_instead(value, kind)
    return wanted and f"`{key}` must be {wanted}, not {value!r:.80}"


def _mistake_in_table(table: Values, fields: Mapping[str, inspect.Type], key: str) -> str:
    for name, value in table.items():
        inner = f"{key}.{name}" if key else name
        if name not in fields:
            return f"`{inner}` is not a setting. The keys allowed there are {', '.join(fields)}"
        if mistake := _mistake(value, fields[name], inner):
            return mistake
    return ""


def _incomplete(table: Values, kind: inspect.StructType, key: str) -> str:
    try:
        msgspec.convert(table, kind.cls)
    except msgspec.ValidationError as error:
        return f"`{key}`: {str(error).replace('Object missing required field', 'needs').rstrip('.')}"
    return ""


def _bare(kind: inspect.Type) -> inspect.Type:
    """Without its description, and without None, which only means that it is unset."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    return _bare(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _wanted_instead(value: Any, kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType(values=choices):
            return "" if value in choices else f"one of {', '.join(map(str, choices))}"
        case inspect.BoolType():
            return "" if isinstance(value, bool) else "true or false"
        case inspect.IntType(gt=above, ge=least):
            least = least or 0 if above is None else above + 1
            return "" if type(value) is int and value >= least else f"a whole number, {least} or more"
        case inspect.FloatType():
            return "" if type(value) in (int, float) and value > 0 else "a number above 0"
        case inspect.StrType(pattern=str(pattern)):
            fits = isinstance(value, str) and re.search(pattern, value)
            return "" if fits else "an address that starts with http:// or https://"
        case inspect.StrType(min_length=least):
            return "" if isinstance(value, str) and len(value) >= (least or 0) else "some text in quotes"
        case inspect.VarTupleType():
            return "a list"
        case _:
            return "a table"
