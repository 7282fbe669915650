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
            "pd.Series([1, 2], pd.date_range('2020', periods=2, freq='ME')).plot()",
            "datetime",
            ["2020-01", "2020-02"],
        ),
        ("plt.scatter(pd.to_datetime(['2020-01-01', '2020-02-01']), [1, 2])", "datetime", ["2020-01-01", "2020-02-01"]),
        (
            "pd.Series([1, 2], pd.date_range('2020-01-03', periods=2, freq='B')).plot()",
            "datetime",
            ["2020-01-03", "2020-01-06"],
        ),
        ("pd.Series([1, 2], ['b', 'a']).plot(xticks=[0, 1])", "categorical", ["b", "a"]),
        ("import seaborn; seaborn.pointplot(x=['b', 'a', 'a'], y=[1, 1, 3], capsize=0.2)", "categorical", ["b", "a"]),
        ("plt.plot(['b', 'a'], [1, 2])", "categorical", ["b", "a"]),
        ("import seaborn; seaborn.lineplot(x=['b', 'a', 'a'], y=[1, 1, 3])", "categorical", ["b", "a"]),
    ],
)
def test_points_are_the_dates_or_categories_that_were_plotted(chart, code, scale, expected):
    found = chart(code)
    assert (found.x_scale, [(x[:10], y) for it in found.elements for x, y in it.points]) == (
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
    assert bars(chart(hues)) == [("p", "a", 2), ("p", "b", 4), ("q", "b", 5)]


def test_a_bar_is_labelled_by_the_tick_of_its_cluster(chart):
    def labels(code):
        return [label for _, label, _ in bars(chart(code))]

    four = "for n in range(4): plt.bar(np.arange(2) + n * 0.2, [1, 2], 0.2)\n"
    assert labels(four + "plt.xticks([0, 1], ['a', 'b'])") == ["a", "b"] * 4
    assert labels("for shift in (-0.2, 0.2): plt.bar(np.array([2020, 2021]) + shift, 1, 0.4)") == ["2020", "2021"] * 2
    assert labels("plt.hist([0.1, 0.9], bins=4); plt.xticks([0, 0.5, 1], list('lmh'))") == ["0.2", "0.4", "0.6", "0.8"]
    assert labels("import seaborn; seaborn.barplot(x=list('abc'), y=[1, 2, 3], hue=list('abc'))") == [*"abc"]
    assert labels("for n in range(3): plt.bar(n, 1, 1)") == [*"012"]
    assert labels("for n in range(3): plt.bar(n / 2, 1, 0.5)\nplt.xticks([0, 0.5, 1], list('abc'))") == [*"abc"]
    facets = chart("import seaborn; seaborn.catplot(x=[1, 2, 1, 2], y=[1, 2, 3, 4], col=list('ppqq'), kind='bar')")
    assert [bar[1:] for bar in bars(facets.elements[1])] == [("1", 3), ("2", 4)]


def test_series_have_the_names_that_the_legend_shows(chart):
    def names(code):
        return [it.label for it in chart(f"import seaborn as sns; {code}").elements]

    hues = "x=[1, 2, 1, 2], y=[1, 2, 3, 4], hue=list('qqpp')"
    assert names(f"sns.lineplot({hues})") == names(f"sns.scatterplot({hues})") == ["q", "p"]
    assert sorted(names(f"sns.boxplot({hues})")) == ["1, p", "1, q", "2, p", "2, q"]
    assert names("plt.plot([1, 2]); plt.plot([2, 1]); plt.legend(['a', 'b'])") == ["a", "b"]
    assert names("plt.plot([1, 2], 'r', label='a'); plt.plot([2, 1], 'r'); plt.legend()") == ["a", "Line 1"]
    assert names("plt.errorbar([1, 2], [1, 2], 1, label='m')") + names("plt.pie([1, 3]); plt.legend('ab')") == [*"mab"]
    assert sorted(bars(chart("sns.histplot(x=[1] * 5, hue=list('MMMMF'), bins=1)"))) == [("F", "1", 1), ("M", "1", 4)]
    assert bars(chart("plt.bar(['a', 'b'], [1, 2], label=['A', 'B'])")) == [("A", "a", 1), ("B", "b", 2)]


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
        "plt.bar([1, 2, 3], 2); plt.plot([1, 2, 3], [np.nan, 2, 3])",
        "import seaborn; seaborn.violinplot(x=['a'] * 4, y=[1, 2, 3, 5])",
        "pd.DataFrame({'p': [1, 2], 'q': [3, 4]}).plot.area()",
        "plt.imshow([[1]])",
        "plt.polar([1, 2])",
        "plt.stackplot([1, 2], [3, 4])",
    ],
)
def test_what_is_not_one_kind_of_chart_is_unknown(chart, code):
    assert (chart(code).type, chart("plt.subplots()")) == (ChartType.UNKNOWN, None)
