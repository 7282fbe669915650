"""Seeded frames, and an exact description of any frame. Both the host and the guest run this."""

import datetime as dt
import random
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

ROWS = 150
WORDS = ["", "Oslo", "São Paulo", "東京", "a/b=c %20#", "nul\0a", "nul\0b", "x" * 256, "🙂"]


def frames(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    full, gappy = _every_type(rng, missing=0), _every_type(rng, missing=0.3)
    small = full[["int64", "float64", "str"]]
    by_kind = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["kind", None])
    days = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")
    noted = small.copy()
    noted.attrs = {"source": "meter", "limits": [1, 2]}
    return {
        "full": full,
        "gappy": gappy,
        "missing": _every_type(rng, missing=1).head(9),
        "one-row": full.head(1),
        "no-rows": gappy.head(0),
        "no-columns": pd.DataFrame(),
        "long": pd.DataFrame({"n": range(70_000), "pair": [[n % 3, 1] if n % 5 else None for n in range(70_000)]}),
        "range-index": small.set_axis(pd.RangeIndex(10, 10 + 2 * ROWS, 2, name="row")),
        "filtered-index": small[small["float64"] > 0],
        "index-named-as-column": small.set_index("str", drop=False),
        "multi-index": gappy[["zoned", "category", "Int64", "int8"]].set_index(["zoned", "category", "Int64"]),
        **{f"{name}-index": full[[name, "int8"]].set_index(name) for name in ("period", "interval", "date", "ns")},
        "multi-columns": small.set_axis(by_kind, axis=1),
        "number-columns": small.set_axis(pd.Index([3, 1, 2], name="n"), axis=1),
        "zoned-columns": small.set_axis(days, axis=1),
        "day-columns": small.set_axis(days.tz_localize(None), axis=1),
        "attrs": noted,
    }


def _every_type(rng: random.Random, missing: float) -> Any:
    def column(make: Callable[[], object], dtype: object = object) -> Any:
        return pd.Series([None if rng.random() < missing else make() for _ in range(ROWS)], dtype=dtype)

    def maybe(value: object) -> object:
        return None if rng.random() < missing else value

    def integers(dtype: str) -> Any:
        limits = np.iinfo(dtype)
        return [rng.randint(limits.min, limits.max) >> rng.choice([0, 3, 20]) for _ in range(ROWS)]

    def moment() -> dt.datetime:
        return dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=rng.randint(-(10**15), 2 * 10**15))

    def word() -> str:
        return rng.choice(WORDS)

    def some(make: Callable[[], object]) -> list[object]:
        return [maybe(make()) for _ in range(rng.randrange(4))]

    widths = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    instants = column(moment, "datetime64[us]")
    return pd.DataFrame(
        {
            **{name: np.array(integers(name), name) for name in widths},
            **{name: column(lambda: rng.uniform(-9, 9), name) for name in ("float16", "float32", "float64", "Float64")},
            "zeros": column(lambda: rng.choice([0.0, -0.0, np.inf]), "float64"),
            "rising": np.arange(ROWS) * 7,
            "year": [rng.choice([2023, 2024, -1]) for _ in range(ROWS)],
            "Int64": column(lambda: rng.randint(-(2**62), 2**62), "Int64"),
            "UInt8": column(lambda: rng.randrange(256), "UInt8"),
            "bool": column(lambda: rng.random() < 0.5),
            "boolean": column(lambda: rng.random() < 0.5, "boolean"),
            "boxed": column(lambda: rng.randrange(99)),
            "boxed-float": column(lambda: rng.choice([1, 2.5])),
            "str": column(word, "str"),
            "city": column(lambda: rng.choice(WORDS[1:5]), "str"),
            "unique": column(lambda: f"é{rng.random()}", "str"),
            "string": column(word, "string"),
            "object": column(word),
            "bytes": column(lambda: rng.randbytes(rng.randrange(5))),
            "category": column(lambda: rng.choice("ba"), pd.CategoricalDtype(["z", "b", "a"], ordered=True)),
            "int-category": column(lambda: rng.randrange(3), pd.CategoricalDtype([2, 1, 0])),
            "decimal": column(lambda: Decimal(rng.randint(-(10**6), 10**6)) / 100),
            "wide-decimal": column(lambda: Decimal(f"{rng.randint(-(10**44), 10**44)}e-20")),
            "date": column(lambda: moment().date()),
            "time": column(lambda: moment().time()),
            "datetime": column(moment),
            **{unit: instants.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
            "utc": instants.dt.tz_localize("UTC"),
            "zoned": instants.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
            "offset": instants.dt.tz_localize(dt.timezone(-dt.timedelta(hours=3, minutes=30))),
            "duration": instants - pd.Timestamp(0).as_unit("us"),
            "seconds": column(lambda: dt.timedelta(seconds=rng.randrange(10**6)), "timedelta64[s]"),
            "period": instants.dt.to_period("M"),
            "interval": column(lambda: pd.Interval(rng.random(), 2.0), "interval[float64, right]"),
            "uuid": column(lambda: uuid.UUID(int=rng.getrandbits(128))),
            "list": column(lambda: some(lambda: rng.randrange(99))),
            "lists": column(lambda: some(lambda: some(word))),
            "moments": column(lambda: some(moment)),
            "vector": column(lambda: np.array([rng.random(), 1], np.float32)),
            "struct": column(lambda: {"n": maybe(rng.randrange(9)), "in": maybe({"at": moment(), "w": some(word)})}),
            "structs": column(lambda: some(lambda: {"on": maybe(moment().date()), "ok": maybe(rng.random() < 0.5)})),
        }
    )


def describe(frame: Any) -> dict[str, str]:
    parts = {"columns": frame.columns, "index": frame.index, "attrs": frame.attrs}
    parts |= {f"column {number} {name!r}": frame.iloc[:, number] for number, name in enumerate(frame.columns)}
    return {name: _describe(part) for name, part in parts.items()}


def _describe(value: Any) -> str:
    if isinstance(value, pd.MultiIndex):
        return _describe([value.get_level_values(number) for number in range(value.nlevels)])
    if isinstance(value, pd.Series | pd.Index):
        dtype = value.dtype
        categories = [dtype.categories, dtype.ordered] if isinstance(dtype, pd.CategoricalDtype) else None
        return f"{type(value).__name__} {value.name!r} {dtype} {_describe(categories)} {_describe(value.tolist())}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{_describe(value.tolist())}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(_describe, value))})"
    if isinstance(value, dict):
        return f"dict{_describe(list(value.items()))}"
    return f"{type(value).__name__}:{value}"
