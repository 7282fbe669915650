def test_a_test_may_ruin_the_data(run):
    assert run("sales.drop(sales.index, inplace=True); len(sales)")["result"]["text/plain"] == "0"


def test_the_next_still_has_it(run):
    assert run("print(sales.groupby('shop').total.sum().to_dict())")["stdout"] == "{'a': 8, 'b': 4}\n"


def test_a_day_passes_at_once(run):
    code = "import datetime, time; time.sleep(86400); print(datetime.date.today())"
    assert run(code)["stdout"] == "2026-01-02\n"


def test_a_budget_of_work_does_not_depend_on_the_machine(run):
    assert run("sales.total.sum()", fuel=50_000_000)["status"] == "ok"
    assert run("while True: pass", fuel=50_000_000)["status"] == "out_of_fuel"
