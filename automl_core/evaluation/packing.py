"""Fitted members on their way from a worker. Most are never used, so they stay pickled until one is."""

import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pyarrow as pa

from automl_core.api import Stages
from automl_core.model.member import Member
from automl_core.parsing.schema import Schema
from automl_core.persistence.legacy.older_estimators import Unpickler

CODEC = "lz4"  # it shrinks a forest fourfold, in less time than sending the rest would take
SCHEMA_REFERENCE = ("automl_core.evaluation.packing", "_the_schema")  # run directories store this name


class _WithoutSchema(cloudpickle.Pickler):
    """Every view refers to the one schema, which can be far larger than a model."""

    def reducer_override(self, value: Any) -> Any:
        return (_the_schema, ()) if isinstance(value, Schema) else super().reducer_override(value)


def _the_schema() -> Schema:
    raise pickle.UnpicklingError("a packed model is opened by PackedModel.unpack")


class _WithSchema(Unpickler):
    schema: Schema

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == SCHEMA_REFERENCE:
            return lambda: self.schema
        return super().find_class(module, name)


def pack(member: Member) -> tuple[bytes, int]:
    """The packed member, and its bytes before compression."""
    packed = pa.BufferOutputStream()
    with pa.CompressedOutputStream(packed, CODEC) as file:
        _WithoutSchema(file).dump(member)
        n_bytes = file.tell()
    return packed.getvalue().to_pybytes(), n_bytes


@dataclass(frozen=True)
class PackedModel:
    split: int | None  # None for a model of all rows
    payload: bytes
    size: int | None = None  # to cut it to, if it grew further

    def unpack(self, schema: Schema, stages: Stages | None) -> Member:
        is_format_1 = self.payload.startswith(pickle.PROTO)  # such a run folder holds plain pickles
        unpickler = _WithSchema(pa.input_stream(pa.py_buffer(self.payload), None if is_format_1 else CODEC))
        unpickler.schema = schema
        member: Member = unpickler.load_and_upgrade() if is_format_1 else unpickler.load()
        if stages and self.size:
            stages.cut(member.estimator, self.size)
        return member
