"""The half of the check that runs in a sandbox."""

import io
import json
import pickle
import random
import sys
from pathlib import Path

import pandas as pd
from samples import describe, frames

seed = int(sys.argv[1])
reads, writes = pickle.loads(Path("jobs.pickle").read_bytes())
samples, answers = frames(seed), {}

for path, (sample, columns, options) in writes.items():
    (samples[sample][columns] if columns else samples[sample]).to_parquet(path, **options)

for job, (path, options) in reads.items():
    try:
        answers[job] = describe(pd.read_parquet(path, **options))
    except (ValueError, TypeError, NotImplementedError) as error:
        answers[job] = {"error": repr(error)}
Path("answers.json").write_text(json.dumps(answers))

# Whatever the damage, reading gives a frame or an error that says so. A checksum would be needed to notice it all.
rng = random.Random(seed)
whole = (
    samples["gappy"][["Int64", "str", "category", "lists", "struct", "zoned", "period"]]
    .head(20)
    .to_parquet(compression=None)
)
for _ in range(150):
    damaged = bytearray(whole)
    damaged[rng.randrange(len(whole))] = rng.randrange(256)
    try:
        pd.read_parquet(io.BytesIO(damaged))
    except (ValueError, NotImplementedError) as error:
        assert "Parquet" in str(error) or "column" in str(error), repr(error)
