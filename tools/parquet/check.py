"""Checks the guest's Parquet engine against pyarrow: `python tools/parquet/check.py [SEED]`.

The guest must read pyarrow's files as pyarrow does, and both must read the guest's files as they read pyarrow's.
"""

import datetime as dt
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from samples import describe, frames

HERE = Path(__file__).resolve().parent
FEW = ["rising", "float64", "unique", "lists", "category", "year", "city", "ns"]
CODECS = [None, "gzip", "zstd", "lz4", "brotli"]
FILTERS = [
    [("rising", ">", 500), ("float64", "<=", 0)],
    [[("city", "==", "東京")], [("year", "in", [2023, -1]), ("category", "!=", "a")]],
    [("city", "not in", ["Oslo"])],
    [("city", "in", ["Oslo", None])],
    [("ns", ">=", pd.Timestamp("2000-01-01"))],
    [("rising", "<", 0)],
]
TYPED_FILTERS = [
    [("date", "<", dt.date(1980, 1, 1))],
    [("zoned", ">", pd.Timestamp("2000-01-01", tz="UTC"))],
    [("decimal", ">", Decimal("0.50")), ("bool", "=", True)],
    [("uint32", ">", 2**20), ("zeros", "==", 0.0)],
]


def writes(samples: dict[str, Any]) -> dict[str, tuple[str, list[str] | None, dict[str, Any]]]:
    """Calls of `to_parquet` that both sides make: the sample, its columns, and options."""
    return {
        **{name: (name, None, {}) for name in samples},
        **{f"codec-{codec}": ("gappy", FEW, {"compression": codec}) for codec in CODECS},
        **{f"index-{keep}": ("filtered-index", None, {"index": keep}) for keep in (True, False)},
        "kept-range": ("range-index", None, {"index": True}),
        "groups": ("gappy", None, {"row_group_size": 40, "compression": None}),
        "plain": ("full", ["year", "str", "zeros"], {"use_dictionary": False, "compression": None}),
        "int96": ("gappy", ["ns", "moments", "s"], {"use_deprecated_int96_timestamps": True}),
        "coerced": ("gappy", ["ns", "zoned"], {"coerce_timestamps": "ms", "allow_truncated_timestamps": True}),
        "folder": ("full", FEW, {"partition_cols": ["year", "city"], "compression": None}),
    }


def pyarrow_only(samples: dict[str, Any]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Layouts and types that the guest reads but does not write."""
    table = pa.Table.from_pandas(samples["gappy"])
    bare = {"store_schema": False, "compression": None}
    yield "v2", table, {"data_page_version": "2.0", "max_rows_per_page": 64, "write_page_checksum": True}
    yield "v1.0", table.select(FEW), {"version": "1.0", "dictionary_pagesize_limit": 99, "write_batch_size": 16}
    yield "bare", table, {**bare, "store_decimal_as_integer": True, "use_compliant_nested_type": False}
    for encoding, names in {
        "DELTA_BINARY_PACKED": ["int8", "int32", "uint32", "int64", "uint64", "rising", "Int64", "date", "ns"],
        "DELTA_LENGTH_BYTE_ARRAY": ["str", "unique", "bytes"],
        "DELTA_BYTE_ARRAY": ["str", "unique", "bytes", "decimal"],
        "BYTE_STREAM_SPLIT": ["float16", "float32", "float64", "int32", "int64", "decimal"],
        "RLE": ["bool"],
    }.items():
        yield encoding, table.select(names), {**bare, "use_dictionary": False, "column_encoding": encoding}
    zoned = pa.timestamp("ms", "Asia/Tokyo")
    arrays = {
        "map": pa.array([[("a", 1), ("b", None)], None, []], pa.map_(pa.string(), pa.int32())),
        "maps": pa.array([[[(1, [2])]], [None], []], pa.list_(pa.map_(pa.int8(), pa.list_(pa.int64())))),
        "fixed": pa.array([b"a\0", None, b"\0\0"], pa.binary(2)),
        "pairs": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int16(), 2)),
        "time": pa.array([1, None, 86_399_999], pa.time32("ms")),
        "json": pa.array(['{"a": 1}', None, "[]"], pa.json_()),
        "nan": pa.array([float("nan"), None, 1.0]),
        "zoned-list": pa.array([[1], None, [None]], pa.list_(zoned)),
        "times": pa.array([{"at": 1, "for": 2}] * 3, pa.struct({"at": zoned, "for": pa.duration("s")})),
        "required": pa.array([1, 2, 3]),
    }
    schema = pa.schema(pa.field(name, array.type, nullable=name != "required") for name, array in arrays.items())
    yield "arrow-types", pa.table(arrays, schema), {}


def reads(paths: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from ((path, {}) for path in paths)
    yield from ((path, {"dtype_backend": "numpy_nullable"}) for path in ("gappy", "multi-index", "arrow-types"))
    yield from ((path, {"columns": ["str", "int64"]}) for path in ("range-index", "filtered-index"))
    yield "full", {"columns": []}
    yield from ((path, {"filters": each, "columns": FEW[:4]}) for path in ("groups", "folder") for each in FILTERS)
    yield from (("groups", {"filters": each, "columns": ["rising", "struct"]}) for each in TYPED_FILTERS)


def differences(job: str, expected: dict[str, str], found: dict[str, str]) -> Iterator[str]:
    if "error" in found:
        yield f"{job}: {found['error']}"
        return
    for part in expected | found:
        if (wanted := expected.get(part, "")) != (got := found.get(part, "")):
            start = max(0, len(os.path.commonprefix([wanted, got])) - 60)
            yield f"{job}, {part}:\n  expected {wanted[start : start + 160]!r}\n  found    {got[start : start + 160]!r}"


def check(seed: int) -> list[str]:
    """Works in the current folder."""
    samples = frames(seed)
    written = writes(samples)
    os.makedirs("home/theirs")
    for path, (sample, columns, options) in written.items():
        (samples[sample][columns] if columns else samples[sample]).to_parquet(f"home/theirs/{path}", **options)
    for path, table, options in pyarrow_only(samples):
        pq.write_table(table, f"home/theirs/{path}", **options)

    jobs, expected = {}, {}
    for path, options in reads(sorted(os.listdir("home/theirs"))):
        answer = describe(pd.read_parquet(f"home/theirs/{path}", **options))
        for source in [f"theirs/{path}", path] if path in written else [f"theirs/{path}"]:
            job = f"{source} {options}"
            jobs[job], expected[job] = (source, options), answer
    Path("home/jobs.pickle").write_bytes(pickle.dumps((jobs, written)))
    for script in ("samples.py", "guest.py"):
        shutil.copy(HERE / script, "home")
    run = ["belljar", "run", "home/guest.py", "--dir", "home", "--out", "out", "--timeout", "600", "--", str(seed)]
    ended = subprocess.run(run, check=False, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if ended.returncode:
        return [f"the guest ended with status {ended.returncode}:", ended.stderr]

    answers = json.loads(Path("out/answers.json").read_text())
    faults: list[str] = []
    for job, (source, options) in jobs.items():
        faults += differences(f"guest reading {job}", expected[job], answers[job])
        if source in written:
            found = describe(pd.read_parquet(f"out/{source}", **options))
            faults += differences(f"pyarrow reading {job}", expected[job], found)
    print(f"Parquet: {len(written)} writes and {len(jobs)} reads, with {len(faults)} differences from pyarrow")
    return faults


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit("\n".join(check(int(sys.argv[1]) if sys.argv[1:] else 0)) or None)
