"""The code that `peers.py` times, and what it must print."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    title: str
    code: str
    stdout: str
    is_new: bool = False
    """It is run in a new sandbox each time, and the start of that is timed too."""
    preparation: str = ""


FIRST_ANSWER = Job("New sandbox, `print(1+1)`", "print(1+1)", "2\n", is_new=True)
LIVE_CELL = Job("A cell in a live context", "print(1+1)", "2\n")

GROUP_BY = Job(
    "New sandbox, pandas group-by",
    """
import pandas as pd
sales = pd.DataFrame({"shop": ["a", "b", "c", "d"] * 250, "total": range(1000)})
print(sales.groupby("shop").total.sum().to_dict())
""",
    "{'a': 124500, 'b': 124750, 'c': 125000, 'd': 125250}\n",
    is_new=True,
)

# Contexts are kept ready by a sample that has a group-by, and none of this.
SUMMARY = Job(
    "New sandbox, pandas sort, merge and describe",
    """
import pandas as pd
points = pd.DataFrame({"x": range(1000), "y": [n % 7 / 2 for n in range(1000)]})
print(points[points.y > 1].sort_values("y").merge(points, on="x").describe().x["count"])
""",
    "571.0\n",
    is_new=True,
)

CHART = Job(
    "New sandbox, PNG chart",
    """
import io, struct
import matplotlib.pyplot as plt
figure, axes = plt.subplots(figsize=(6.4, 4.8))
axes.plot(range(50), [n * n % 37 for n in range(50)])
axes.set(title="Orders", xlabel="day", ylabel="count")
png = io.BytesIO()
figure.savefig(png, format="png", dpi=100)
plt.close(figure)
print(struct.unpack(">II", png.getvalue()[16:24]), len(png.getvalue()) > 10_000)
""",
    "(640, 480) True\n",
    is_new=True,
)

COMPUTATIONS = [
    Job(
        "Loop",
        "print(loop())",
        "5999999\n",
        preparation="""
def loop():
    total = 0
    for n in range(3_000_000):
        total += n * n % 7
    return total
""",
    ),
    Job("Calls", "print(fib(30))", "832040\n", preparation="fib = lambda n: n if n < 2 else fib(n - 1) + fib(n - 2)"),
    Job(
        "JSON",
        "print(sum(len(json.loads(json.dumps(rows))) for _ in range(5)))",
        "50000\n",
        preparation="""
import json
rows = [{"id": n, "name": f"user {n}", "tags": ["a", "b"], "score": n / 7} for n in range(10_000)]
""",
    ),
    Job(
        "Regex",
        r"print(len(re.findall(r'(\w+)@(\w+)\.com', log)), len(re.sub(r'\d+', '#', log)))",
        "50000 2000000\n",
        preparation="""
import re
log = "".join(f"order {n} sent to user{n % 97}@example.com at {n % 24}h " for n in range(50_000))
""",
    ),
    Job(
        "CSV and group-by",
        "print(int(pd.read_csv(io.StringIO(table)).groupby('shop').total.sum().max()))",
        "400096000\n",
        preparation="""
import io, pandas as pd
table = "shop,total,price\\n" + "".join(f"shop {n % 50},{n},{n / 8}\\n" for n in range(200_000))
""",
    ),
    MATRIX_PRODUCT := Job(
        "500 × 500 matrix product",
        "print(sum(int((matrix @ matrix).trace()) for _ in range(5)))",
        "11244860\n",
        preparation="import numpy as np\nmatrix = np.arange(250_000.0).reshape(500, 500) % 7",
    ),
    Job(
        "scikit-learn fit",
        "print(RandomForestClassifier(20, random_state=0).fit(features, labels).score(features, labels) > 0.99)",
        "True\n",
        preparation="""
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
features, labels = make_classification(2000, 20, random_state=0)
""",
    ),
]
