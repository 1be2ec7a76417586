"""Fits odd JSON to a declared type, so that one bad field does not cost a whole object."""

import re
from collections import Counter
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

_Struct = TypeVar("_Struct")
_decoder: Any = cache(msgspec.json.Decoder)
_type_info: Any = cache(inspect.type_info)
_UNFIT = object()
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,19})(\.0+)?")


class Parser:
    """Decodes JSON, and counts in `gaps` what it could not read."""

    def __init__(self) -> None:
        self.gaps: Counter[str] = Counter()

    def __call__(self, body: bytes | msgspec.Raw, declared: type[_Struct]) -> _Struct | None:
        try:
            try:
                parsed: _Struct = _decoder(declared).decode(body)
            except msgspec.ValidationError:
                repair = _Repair()
                fitted = repair.fit(msgspec.json.decode(body), _type_info(declared))
                parsed = _decoder(declared).decode(msgspec.json.encode(fitted))
                self.gaps["field-dropped"] += repair.dropped
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self.gaps["object-unreadable"] += 1
            return None
        return parsed


class _Repair:
    """Converts scalars to the type that is due, and counts what it has to leave out."""

    def __init__(self) -> None:
        self.dropped = 0

    def fit(self, value: Any, declared: inspect.Type) -> Any:
        fitted = self._fit(value, declared)
        return None if fitted is _UNFIT else fitted

    def _fit(self, value: Any, declared: inspect.Type) -> Any:
        match declared, value:
            case inspect.StrType(), None:
                return ""
            case _, None:
                return _UNFIT
            case inspect.RawType(), _:
                return value
            case inspect.UnionType(types=(first, *_)), _:
                return self._fit(value, first)
            case inspect.StrType(), bool():
                return str(value).lower()
            case inspect.StrType(), str() | int() | float():
                return str(value)
            case inspect.BoolType(), bool():
                return value
            case inspect.IntType(), _ if whole := _WHOLE_NUMBER.fullmatch(str(value)):
                return int(whole[1])
            case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item), list():
                return [each for raw in value if (each := self._fit(raw, item)) is not _UNFIT]
            case inspect.DictType(value_type=item), dict():
                pairs = ((key, self._fit(raw, item)) for key, raw in value.items())
                return {key: each for key, each in pairs if each is not _UNFIT}
            case inspect.StructType() as struct, dict():
                return self._fit_struct(value, struct)
            case inspect.StructType(fields=(inspect.Field(name="value"), *_)), str() | int():
                # v1alpha3 gives a capacity as a bare quantity.
                return {"value": str(value)}
        self.dropped += 1
        return _UNFIT

    def _fit_struct(self, value: dict[str, Any], declared: inspect.StructType) -> Any:
        fields = {field.encode_name: field for field in declared.fields}
        if declared.forbid_unknown_fields:
            self.dropped += sum(key not in fields for key, item in value.items() if item)
        fitted = {}
        for name, field in fields.items():
            item = _UNFIT if value.get(name) is None else self._fit(value[name], field.type)
            if item is not _UNFIT:
                fitted[name] = item
            elif field.required and isinstance(field.type, inspect.IntType):
                fitted[name] = 0
            elif field.required:
                self.dropped += 1
                return _UNFIT
        return fitted
