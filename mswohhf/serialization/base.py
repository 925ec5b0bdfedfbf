"""The base class of the schemas, and their conversion to built-in types."""

from typing import Any, Literal

import msgspec
import numpy as np

ModalityValue = Literal["text", "audio", "video"]


class Schema(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A stored object. Decoding rejects an unknown key, and a missing key that has no default."""


def to_builtins(schema: Schema) -> dict[str, Any]:
    """Convert `schema` to nested dictionaries that `json.dumps` accepts."""
    return msgspec.to_builtins(schema, enc_hook=_convert_numpy_scalar)


def _convert_numpy_scalar(value: np.generic) -> object:
    return value.item()
