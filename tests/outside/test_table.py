"""A table of forecasts gives the verdict of its arrays, however it is laid out and saved."""

import json

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.outside.cells import read_cells
from smartnoise_jax.outside.columns import Names

KEYS, MODELS = ["unique_id", "ds", "cutoff", "y"], ["Naive", "Hybrid", "DT"]


@pytest.fixture(scope="module")
def nixtla():
    """3 series, 60 cutoffs two days apart, and 6 days ahead."""
    rng = np.random.default_rng(0)
    series, origin, step = np.indices((3, 60, 6)).reshape(3, -1)
    values = rng.normal(100, 10, (3, 130)).round(2)
    days = pd.date_range("2021-01-01", periods=130)
    frame = pd.DataFrame({"unique_id": np.array(["NA", "007", "b"])[series]})
    frame["ds"], frame["cutoff"] = days[2 * origin + step + 1], days[2 * origin]
    frame["y"] = values[series, 2 * origin + step + 1]
    for name, size in zip(MODELS, (8, 4, 4), strict=True):
        frame[name] = (frame["y"] + rng.normal(0, size, len(frame))).round(2)
    return frame


@pytest.fixture(scope="module")
def expected(nixtla):
    arms = {name: nixtla[name] for name in MODELS}
    return sn.compare(arms, nixtla["y"], nixtla["cutoff"], task="value", overlap=3)


def numbers(verdict):
    """Whichever way round each pair is."""
    return {
        frozenset((d.arm, d.against)): (abs(d.estimate), d.high - d.low)
        for d in verdict.differences
    }


def long(frame):
    return frame.melt(KEYS, var_name="model", value_name="forecast")


def as_steps(frame):
    start = frame["cutoff"].min()
    return frame.assign(**{n: (frame[n] - start).dt.days + 1550 for n in ("ds", "cutoff")})


def with_clock(frame):
    days = frame["cutoff"].min()
    times = {n: days + (frame[n] - days) / 24 for n in ("ds", "cutoff")}
    return frame.assign(**{n: own.dt.tz_localize("Asia/Tokyo") for n, own in times.items()})


LAYOUTS = {
    "wide": lambda frame: frame,
    "long": long,
    "shuffled long": lambda frame: long(frame).sample(frac=1, random_state=0),
    "melted": lambda frame: frame.melt(KEYS),
    "intervals": lambda frame: frame.assign(**{"DT-lo-80": 0.0, "DT-hi-99.5": 9.0, "index": 1}),
    "steps": as_steps,
    "hours": with_clock,
    "repeated rows": lambda frame: pd.concat([frame, frame[:50]]),
    "described models": lambda frame: long(frame).assign(family=lambda own: own["model"].str[0]),
    "two keys": lambda frame: frame.assign(store_id=1, region="north"),
    "other names": lambda frame: frame.rename(
        columns={"unique_id": "Ticker", "ds": "Date", "cutoff": "Forecast date", "y": " Y "}
    ),
}
SAVES = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "german.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-8-sig"
    ),
    "american.tsv": lambda frame, path: frame.to_csv(
        path, index=False, sep="\t", date_format="%m/%d/%Y", encoding="utf-16"
    ),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path, index=False, date_format="%Y%m%d"),
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "table.parquet": lambda frame, path: frame.set_index("unique_id").to_parquet(path),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_verdict_of_the_arrays(nixtla, expected, layout, tmp_path):
    frame = LAYOUTS[layout](nixtla)
    frame.to_csv(tmp_path / "own.csv", index=False)
    for source in (frame, tmp_path / "own.csv"):
        found = sn.compare_table(source)
        assert found.best == expected.best
        for pair, own in numbers(expected).items():
            assert numbers(found)[pair] == pytest.approx(own, rel=0.02)


@pytest.mark.parametrize("name", SAVES)
def test_every_way_of_saving_gives_the_same(nixtla, expected, name, tmp_path):
    for frame in (nixtla, long(nixtla)):
        SAVES[name](frame, tmp_path / name)
        assert sn.compare_table(tmp_path / name).sentences == expected.sentences


def test_seeds_may_be_rows_or_columns():
    rng = np.random.default_rng(1)
    rose, seeds = rng.uniform(size=200) < 0.7, rng.uniform(0.6, 0.8, (11, 200))
    expected = sn.compare({"coin": np.full(200, 0.5), "net": seeds}, rose, np.arange(200))
    wide = pd.DataFrame({"step": range(200), "y": rose, "coin": 0.5})
    wide = wide.assign(**{f"net_seed{n}": own for n, own in enumerate(seeds)})
    tall = wide.melt(["step", "y"], var_name="model", value_name="p")
    tall[["model", "seed"]] = tall["model"].str.split("_seed", expand=True)
    for frame in (wide, tall):
        assert sn.compare_table(frame).sentences == expected.sentences


def test_without_times_the_examples_are_independent_and_classes_have_a_row_each():
    rng = np.random.default_rng(2)
    classes, arms = np.repeat(np.arange(3), 40), rng.dirichlet(np.ones(3), (2, 120))
    expected = sn.compare(dict(zip("ab", arms, strict=True)), classes, task="class")
    frame = pd.DataFrame({"id": np.repeat(range(120), 3), "class": [0, 1, 2] * 120})
    frame = frame.assign(label=np.repeat(classes, 3), a=arms[0].ravel(), b=arms[1].ravel())
    assert sn.compare_table(frame, "label").sentences == expected.sentences
    calls = pd.DataFrame({"y": classes, "a": arms[0].argmax(1), "b": classes})
    (found, _) = sn.compare_table(calls, task="class").differences
    assert (found.metric, found.estimate) == (
        "accuracy",
        pytest.approx(np.mean(calls.a != classes)),
    )


def test_cutoffs_within_one_horizon_are_too_little_data_unless_the_series_are_examples(nixtla):
    few = nixtla[nixtla["cutoff"] < "2021-01-04"]
    assert "too little data" in sn.compare_table(few).headline
    found = sn.compare_table(few, models=["Naive", "DT"], independent=True)
    by_series = ((few[MODELS].sub(few["y"], axis=0)) ** 2).groupby(few["unique_id"]).mean()
    arms = {name: by_series[name] for name in ("Naive", "DT")}
    assert found.sentences == sn.compare(arms, None, metric="mse").sentences


@pytest.mark.parametrize("ahead", [1, 20, "from one origin"])
def test_equal_forecasts_are_rarely_called_when_the_table_hides_how_far_ahead_they_look(ahead):
    rng, calls = np.random.default_rng(0), []
    for _ in range(60):
        walk, steps = rng.normal(size=(3, 320)).cumsum(axis=1), np.arange(28)
        if ahead == "from one origin":
            y, first, second = walk[0, :28], *(0.1 * rng.normal(size=(2, 1)) * steps)
        else:
            y, first, second = walk[:, ahead:] - walk[:, :-ahead]
        table = pd.DataFrame({"ds": range(len(y)), "y": y, "a": first, "b": second})
        calls.append(sn.compare_table(table).differences[0].is_called)
    assert np.mean(calls) <= 0.1
    assert ("spans 1 date;" in str(sn.compare_table(table))) == (ahead == 1)


def test_a_model_may_have_the_name_of_another_kind_of_column(nixtla):
    names = ["Index", "Window", "run", "LSTM_id", "arima", "arima_x", "lgbm", "lgbm_x"]
    sizes = np.random.default_rng(0).normal(size=(8, len(nixtla))) * np.arange(8, 0, -1)[:, None]
    frame = nixtla[KEYS].assign(**dict(zip(names, nixtla["y"].to_numpy() + sizes, strict=True)))
    verdict = sn.compare_table(frame, task="forecast")
    assert list(verdict.scores) == names
    assert sn.compare_table(frame, models=names[4:]).headline.startswith("lgbm_x beats arima,")


def test_rows_that_a_model_or_the_target_lacks_are_left_out_for_all_and_counted(nixtla):
    frame = nixtla.assign(Broken=np.nan)
    frame.loc[:4, "DT"], frame.loc[5:6, "y"] = np.nan, np.nan
    found = sn.compare_table(frame)
    assert found.sentences == sn.compare_table(nixtla[7:]).sentences
    for note in ("2 rows, with no target", "5 rows with no forecast of DT (5)", "'Broken' has no"):
        assert note in str(found)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"target": "sales"}, "no column 'sales'"),
        (lambda f: f.drop(columns="cutoff"), {}, "row 2 .* and row 6 .* forecasts differ"),
        (lambda f: long(f).assign(y=lambda g: g.index), {}, "targets differ"),
        (lambda f: f.assign(DT=["oops", *f["DT"][1:]]), {}, "row 0 .* 'oops' under 'DT'"),
        (lambda f: f.assign(ds=f["ds"].where(f.index != 3)), {}, "row 3 .* nothing under 'ds'"),
        (lambda f: f[[*KEYS, "DT"]], {}, "two models"),
        (lambda f: f[KEYS], {}, "no column of numbers"),
        (lambda f: long(f).rename(columns={"forecast": "a"}).assign(b=0.5), {}, "head it"),
        (long, {"models": ["Naive", "ETS"]}, "no model 'ETS'"),
        (lambda f: f, {"primary": [("DT", "ETS")]}, "pair"),
        (lambda f: f, {"time": "cutoff", "cutoff": "ds"}, "before their cutoff"),
        (lambda f: f, {"task": "direction"}, "0 or 1"),
        (lambda f: f.assign(y=np.nan), {}, "holds no numbers"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(nixtla, change, options, message):
    with pytest.raises(sn.InputError, match=message):
        sn.compare_table(change(nixtla), **options)


def test_the_command_prints_and_writes_and_overwrites_only_its_own(
    nixtla, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name = "=<b>\x1b[2J$_"
    nixtla.rename(columns={"DT": name}).to_csv("cv.csv", index=False)
    command = ["compare", "--data=cv.csv", "--target=y", "--primary=Hybrid,Naive"]
    for _ in range(2):
        main(command)
        printed = capsys.readouterr().out
    assert "Is Hybrid better than Naive? Yes." in printed
    assert "\x1b" not in printed
    (folder,) = (tmp_path / "comparisons").iterdir()
    page = (folder / "report.html").read_text("utf-8")
    assert "<b>Yes.</b>" in page
    assert "=&lt;b&gt;\\x1b[2J$_" in page
    assert "'=<b>" in (folder / "tables/ranking.csv").read_text("utf-8")
    assert set(json.loads((folder / "verdict.json").read_text("utf-8"))["best"]) == {"Hybrid", name}
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--out=."])
    assert "holds other files" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("has_cutoff", [False, True])
@pytest.mark.parametrize("day", ["date", "ds"])
@pytest.mark.parametrize(
    "clock",
    [{"start_time": "%H:%M"}, {"Hours": "%H - %H"}, {"hr": "%H"}, {"hour": "%H", "min": "00"}],
    ids=str,
)
def test_a_time_of_day_completes_the_date_and_is_no_model(day, clock, has_cutoff):
    times, rng = pd.date_range("2024", periods=80, freq="6h"), np.random.default_rng(0)
    forms = {day: "%Y-%m-%d"} | clock
    table = pd.DataFrame({name: times.strftime(form) for name, form in forms.items()})
    table = table.assign(cutoff=times - pd.Timedelta("1h")) if has_cutoff else table
    table = table.merge(pd.DataFrame({"store": ["north", "south"]}), how="cross")
    table[["y", "a", "b"]] = rng.normal(size=(160, 3))
    cells = read_cells(table, Names(), ReadOptions())
    assert cells.facts["time"].tolist() == [*times.repeat(2)]
    assert [*cells.series, *cells.forecasts] == ["store", "a", "b"]


def issued(day, clock, start, hours):
    """Four forecasts a day, each of a time so many hours later."""
    cutoffs = pd.date_range(start, periods=40, freq="6h")
    times = cutoffs + pd.Timedelta(hours=hours)
    table = scores(40)
    table[day], table[clock] = cutoffs.strftime("%d/%m/%Y"), cutoffs.strftime("%H:%M")
    table["day"], table["slot"] = times.strftime("%d/%m/%Y"), times.hour
    return table, times, cutoffs


@pytest.mark.parametrize(
    ("day", "clock", "named"),
    [
        ("forecast_date", "forecast_time", ""),
        ("cutoff", "cutoff_hour", ""),
        ("d", "t", "d,t"),
        ("issue_date", "issue_time", "issue_date"),
    ],
)
def test_a_cutoff_has_its_own_time_of_day(day, clock, named):
    table, times, cutoffs = issued(day, clock, "2024-01-02", 48)  # only the times reach the 13th
    cells = read_cells(table, Names(time="day,slot", cutoff=named), ReadOptions())
    assert (cells.facts["time"].tolist(), cells.facts["cutoff"].tolist()) == ([*times], [*cutoffs])
    assert ([*cells.forecasts], cells.notes) == (["a", "b"], [])
    table.loc[3, "slot"] = 31
    with pytest.raises(sn.InputError, match="'31' under 'slot', where a time of day"):
        read_cells(table, Names(time="day,slot", cutoff=named), ReadOptions())


def test_the_date_of_a_cutoff_is_in_the_zone_of_the_times():
    table, _, cutoffs = issued("cutoff", "unused", "2024-01-20", 0)
    options = ReadOptions(timezone="Asia/Tokyo")
    facts = read_cells(table.drop(columns="unused"), Names(time="day,slot"), options).facts
    assert facts["cutoff"].tolist() == [*(cutoffs.normalize() - pd.Timedelta("9h"))]


def test_a_day_may_be_forecast_on_that_day(tmp_path, capsys):
    table = issued("issue_date", "issue_time", "2024-01-20", 0)[0].drop(columns="slot")
    zone = "--set=data.timezone=America/Los_Angeles"  # whose evening is the next day in UTC
    table.to_csv(tmp_path / "a.csv", index=False)
    main(["compare", f"--data={tmp_path}/a.csv", f"--out={tmp_path}/out", zone])
    assert "2 models, on 40 cutoffs" in "".join(capsys.readouterr())


def scores(rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=["y", "a", "b"])


@pytest.mark.parametrize("leads", [[6, 12, 18], [120, 144]], ids=str)
def test_the_lead_is_neither_the_hour_of_the_cutoff_nor_a_model(leads):
    cutoffs = pd.date_range("2024", periods=30).repeat(len(leads))
    table = scores(len(cutoffs)).assign(forecast_date=cutoffs, forecast_hour=30 * leads)
    table["valid_time"] = cutoffs + pd.to_timedelta(30 * leads, "h")
    cells = read_cells(table, Names(), ReadOptions())
    assert (cells.facts["cutoff"].tolist(), [*cells.forecasts]) == ([*cutoffs], ["a", "b"])


@pytest.mark.parametrize(
    "forms",
    [
        {"YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"YEAR": "%Y", "MO": "%m", "DY": "%d", "HR": "%H"},
        {"valid_date": "%Y-%m-%d", "valid_time": "%H:%M"},
        {"valid_date": "%Y-%m-%d", "valid_time": "%H%M"},
        {"valid_date": "%Y-%m-%d", "valid_hour": "%H", "minute": "%M"},
        {"date": "%Y-%m-%d", "forecast_time": "%H:%M"},
    ],
    ids=" ".join,
)
def test_times_in_parts_of_two_series_as_the_clocks_go_back(forms):
    times = pd.date_range("2024-10-25", periods=96, freq="h", tz="Europe/Oslo").repeat(2)
    table = scores(192).assign(**{name: times.strftime(form) for name, form in forms.items()})
    table["zone"] = 96 * ["north", "south"]
    cells = read_cells(table, Names(), ReadOptions(timezone="Europe/Oslo"))
    assert cells.facts["time"].tolist() == [*times.tz_convert(None)]
    assert ([*cells.forecasts], cells.notes) == (["a", "b"], [])


def test_names_like_times_keep_their_roles():
    table = scores(80).assign(ds=pd.date_range("2024", periods=20, freq="h").repeat(4))
    table["run_id"] = 40 * ["2024-03-01 10:22:33", "2024-03-01 11:05:00"]
    table["horizon"], table["last_hour"] = 20 * [1, 1, 2, 2], range(100, 180)
    table["lead_time"], table["init_hour"] = 0.5, 6
    cells = read_cells(table, Names(), ReadOptions())
    assert [*cells.facts] == ["target", "time", "seed", "horizon"]
    assert [*cells.forecasts] == ["a", "b", "last_hour"]


@pytest.mark.parametrize("horizons", [[range(1, 49)], [48 * [1], 48 * [2]]], ids=["steps", "each"])
def test_horizons_as_the_clocks_go_back(horizons):
    times = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Oslo")
    table = pd.concat(scores(48).assign(ds=times.tz_localize(None), h=own) for own in horizons)
    facts = read_cells(table, Names(), ReadOptions(timezone="Europe/Oslo")).facts
    assert facts["time"].tolist() == len(horizons) * [*times.tz_convert(None)]


def test_overlapping_forecasts_as_the_clocks_go_back():
    cutoffs = pd.date_range("2024-10-25 12:00", periods=2, tz="Europe/Oslo").repeat(48)
    times = cutoffs + pd.to_timedelta(2 * [*range(1, 49)], "h")
    table = scores(96).assign(ds=times.tz_localize(None), cutoff=cutoffs.tz_localize(None))
    facts = read_cells(table, Names(), ReadOptions(timezone="Europe/Oslo")).facts
    assert facts["time"].tolist() == [*times.tz_convert(None)]


def test_totals_below_the_table_are_passed_over_but_not_a_damaged_date(tmp_path):
    table = scores(40)
    text = table.set_index(pd.date_range("2024", periods=40, name="date")).to_csv()
    (tmp_path / "a.csv").write_text(f"{text}Total,1.5,2.5,3.5\nSource,ours,,\n")
    cells = read_cells(tmp_path / "a.csv", Names(), ReadOptions())
    assert cells.facts["target"].tolist() == table["y"].tolist()
    assert cells.notes == ["Left out: 2 rows, not data (notes, units, totals)."]
    (tmp_path / "a.csv").write_text(f"{text}2024-02-31,1.5,2.5,3.5\n")
    with pytest.raises(sn.InputError, match=r"line 42 .* '2024-02-31'"):
        read_cells(tmp_path / "a.csv", Names(), ReadOptions())
    with pytest.raises(sn.InputError, match="'2024-02-31' under 'date', where a valid date"):
        read_cells(tmp_path / "a.csv", Names(), ReadOptions(timezone="Europe/Oslo"))
    (tmp_path / "a.csv").write_text(text + 30 * ",1.5,2.5,3.5\n")
    with pytest.raises(sn.InputError, match=r"line 42 .* nothing under 'date'"):
        read_cells(tmp_path / "a.csv", Names(), ReadOptions())


def test_two_forecasts_of_one_target_are_not_two_times_of_day():
    days = pd.DataFrame({"ds": pd.date_range("2024", periods=40), "y": np.arange(40) / 7})
    table = days.merge(pd.DataFrame({"run_time": ["00:00", "12:00"]}), how="cross")
    table[["a", "b"]] = np.random.default_rng(0).normal(size=(80, 2))
    with pytest.raises(ValueError, match="are the same example"):
        sn.compare_table(table, "y")


@pytest.mark.parametrize(("day", "clock"), [("date", "fit_time"), ("ds", "time")])
def test_a_clock_that_differs_by_model_is_no_part_of_the_time(tmp_path, capsys, day, clock):
    rng = np.random.default_rng(0)
    days = pd.DataFrame({day: pd.date_range("2024", periods=80), "y": rng.normal(size=80)})
    models = pd.DataFrame({"model": ["a", "b"], clock: ["0:00:03", "0:12:41"]})
    table = days.merge(models, how="cross").assign(forecast=rng.normal(size=160))
    table.to_csv(tmp_path / "a.csv", index=False)
    main(["compare", f"--data={tmp_path}/a.csv", f"--out={tmp_path}/out"])
    assert "2 models, on 80 dates" in "".join(capsys.readouterr())
