"""Between Arrow's arrays and NumPy's.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas wherever it is installed, which takes
longer than reading a million rows. These go through the buffers instead.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Strings = pa.StringArray


def cut(text: bytes, offsets: np.ndarray) -> Strings:
    """The pieces of UTF-8 text between each offset and the next, with no copy."""
    buffers = pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(text)
    return pa.StringArray.from_buffers(len(offsets) - 1, *buffers)


def strings(texts: Iterable[str]) -> Strings:
    encoded = [text.encode(errors="replace") for text in texts]
    return cut(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def to_numpy(array: pa.Array) -> np.ndarray:
    """A read-only array of numbers or booleans."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def take(texts: Strings, which: np.ndarray) -> Strings:
    """`texts[which]`, for a mask or for indices."""
    if which.dtype == bool:
        return texts if which.all() else take(texts, np.flatnonzero(which))
    indices = pa.py_buffer(np.ascontiguousarray(which, np.int64))
    return texts.take(pa.Array.from_buffers(pa.int64(), len(which), [None, indices]))


def occurs(texts: Strings, character: str) -> bool:
    """Whether any text holds an ASCII character. It is far quicker than asking which do."""
    offsets, data = _buffers(texts)
    return bool((data[offsets[0] : offsets[-1]] == ord(character)).any())


def ends_in_digit(texts: Strings) -> np.ndarray:
    """Which texts do. It spares a slower test the many cells that are plainly numbers."""
    offsets, data = _buffers(texts)
    is_filled = offsets[1:] > offsets[:-1]
    last = data[offsets[1:] - 1] if len(data) else np.zeros(len(texts), np.uint8)
    return is_filled & (last >= ord("0")) & (last <= ord("9"))


def _buffers(texts: Strings) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts and the last one ends, and the bytes that those offsets point into."""
    if not len(texts):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)


def matches(texts: Strings, pattern: str) -> np.ndarray:
    """Which texts match a regular expression as a whole."""
    return to_numpy(pc.match_substring_regex(texts, f"(?s)^(?:{pattern})$"))


def distinct(texts: Strings) -> tuple[list[str], np.ndarray]:
    """The different texts as they first appear, and each text's index among them."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)


def equals(texts: Strings, text: str) -> np.ndarray:
    return to_numpy(pc.equal(texts, strings([text])[0]))
