import pytest
from e2b_code_interpreter.charts import ChartType


@pytest.fixture
def chart(sandbox):
    sandbox.run_code("import datetime, matplotlib.pyplot as plt, numpy as np, pandas as pd")

    def chart(code):
        execution = sandbox.run_code(f"{code}\nplt.show()")
        assert (execution.error, [it for it in execution.logs.stderr if "belljar" in it]) == (None, [])
        (result,) = execution.results
        assert result.png
        return result.chart

    return chart


def bars(chart):
    assert chart.type == ChartType.BAR
    return [(it.group, it.label, it.value) for it in chart.elements]


def test_lines(chart):
    line = chart(
        "plt.plot([1, 2, 3], [4, np.nan, 6], label='a'); plt.plot([1, 2], [5, 5]); plt.axhline(1); plt.yscale('log')\n"
        "plt.title('T'); plt.xlabel('Time (s)'); plt.ylabel('Mass [kg]')"
    )
    assert (line.type, line.title, line.x_label, line.x_unit, line.y_unit) == (
        ChartType.LINE,
        "T",
        "Time (s)",
        "s",
        "kg",
    )
    assert [(it.label, it.points) for it in line.elements] == [
        ("a", [(1, 4), (2, None), (3, 6)]),
        ("Line 1", [(1, 5), (2, 5)]),
    ]
    assert (line.x_scale, line.y_scale, len(line.x_ticks)) == ("linear", "log", len(line.x_tick_labels))


@pytest.mark.parametrize(
    ("code", "scale", "expected"),
    [
        (
            "plt.plot([datetime.date(2020, 1, 1), datetime.date(2020, 2, 1)], [1, 2])",
            "datetime",
            ["2020-01-01", "2020-02-01"],
        ),
        (
            "pd.Series([1, 2], pd.date_range('2020', periods=2, freq='MS')).plot()",
            "datetime",
            ["2020-01-01", "2020-02-01"],
        ),
        ("plt.scatter(pd.to_datetime(['2020-01-01', '2020-02-01']), [1, 2])", "datetime", ["2020-01-01", "2020-02-01"]),
        ("plt.plot(['b', 'a'], [1, 2])", "categorical", ["b", "a"]),
        ("import seaborn; seaborn.lineplot(x=['b', 'a', 'a'], y=[1, 1, 3])", "categorical", ["b", "a"]),
    ],
)
def test_points_are_the_dates_or_categories_that_were_plotted(chart, code, scale, expected):
    found = chart(code)
    assert (found.x_scale, [(x[:10], y) for x, y in found.elements[0].points]) == (
        scale,
        [*zip(expected, [1, 2], strict=True)],
    )


def test_bars(chart):
    assert bars(chart("plt.bar(['a', 'b'], [2, 2], yerr=1, label='g')")) == [("g", "a", 2), ("g", "b", 2)]
    lying = chart("plt.barh(['a', 'b'], [1, -2]); plt.ylabel('name')")
    assert (bars(lying), lying.x_label) == ([("Group 0", "a", 1), ("Group 0", "b", -2)], "name")
    frame = "pd.DataFrame({'p': [1, 2], 'q': [3, 4]}, ['a', 'b'])"
    for options in ("", "stacked=True"):
        assert bars(chart(f"{frame}.plot.bar({options})")) == [
            ("p", "a", 1),
            ("p", "b", 2),
            ("q", "a", 3),
            ("q", "b", 4),
        ]
    assert bars(chart("plt.bar([2020, 2021], [5, 6])")) == [("Group 0", "2020", 5), ("Group 0", "2021", 6)]
    assert bars(chart("plt.hist([0, 0, 4], bins=2, label='h')")) == [("h", "1", 2), ("h", "3", 1)]
    hues = "import seaborn; seaborn.barplot(x=['a', 'a', 'b', 'b'], y=[1, 3, 4, 5], hue=['p', 'p', 'p', 'q'])"
    assert [it[1:] for it in bars(chart(hues))] == [("a", 2), ("b", 4), ("b", 5)]


@pytest.mark.parametrize(
    "code",
    [
        "plt.boxplot([[1, 2, 3, 4, 50]], tick_labels=['a'])",
        "plt.boxplot([[1, 2, 3, 4, 50]], tick_labels=['a'], orientation='horizontal', patch_artist=True, notch=True)",
        "import seaborn; seaborn.boxplot(x=['a'] * 5, y=[1, 2, 3, 4, 50])",
    ],
)
def test_boxes(chart, code):
    numbers = {"min": 1, "first_quartile": 2, "median": 3, "third_quartile": 4, "max": 4, "outliers": [50]}
    assert [vars(it) for it in chart(code).elements] == [{"label": "a", **numbers}]


def test_pies_and_several_axes(chart):
    both = chart(
        "figure, (left, right) = plt.subplots(1, 2); figure.suptitle('Both')\n"
        "left.pie([90, 10], labels=['a', 'b'], shadow=True); figure.colorbar(right.scatter([1], [2], c=[3]))"
    )
    pie, scatter = both.elements
    assert (both.type, both.title, scatter.type) == (ChartType.SUPERCHART, "Both", ChartType.SCATTER)
    assert ([(it.label, it.angle) for it in pie.elements], scatter.elements[0].points) == (
        [("a", 324), ("b", 36)],
        [(1, 2)],
    )


@pytest.mark.parametrize(
    "code",
    [
        "plt.bar([1, 2, 3], 2); plt.plot([1, 2, 3])",
        "plt.imshow([[1]])",
        "plt.polar([1, 2])",
        "plt.stackplot([1, 2], [3, 4])",
    ],
)
def test_what_is_not_one_kind_of_chart_is_unknown(chart, code):
    assert (chart(code).type, chart("plt.subplots()")) == (ChartType.UNKNOWN, None)
