"""Logs as plants export them. The channels asked for are `temp` and `power`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise import InvalidArgument, logs

NAN = np.nan
ROWS = [[20.5, 0], [21.5, 1], [22.5, 1]]


@pytest.fixture
def read(tmp_path):
    """read(text) gives the steps of a file whose lines are joined by " / "."""

    def run(text, **options):
        path = tmp_path / "log.csv"
        path.write_text(text.replace(" / ", "\n") + "\n")
        run.logged = logs.read(path, None, None, ["temp"], ["power"], **options)
        return np.column_stack([run.logged.y, run.logged.u])

    return run


def timed(times, header="time"):
    rows = (f"{time},{y},{u}" for time, (y, u) in zip(times, ROWS, strict=True))
    return " / ".join([f"{header},temp,power", *rows])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "t;temp;power / a;999;58,5 / b;1.000;59,5 / c;1.001;60,5",
            [[999, 58.5], [1000, 59.5], [1001, 60.5]],
        ),
        ("temp,power / 1,1 / , / 3,3", [[1, 1], [NAN, NAN], [3, 3]]),
        ("time,temp,power / 0,20.5,0 / ,, / 1,21.5,1 / 2,22.5,1", ROWS),
        ("time,temp,power / 0,1,1 / 1,2,2 / 3,4,4", [[1, 1], [2, 2], [NAN, 2], [4, 4]]),
        (
            "time,temp,power / Zero,0,0 / Span,400,100 / "
            "10:00,20.5,0 / 10:01,21.5,1 / 10:02,22.5,1",
            ROWS,
        ),
        ("time,temp,power / 2,22.5,1 / 1,21.5,1 / 0,20.5,0", ROWS),
        ("T,temp,power,Ts / 7,20.5,0,4 / 9,21.5,1, / 8,22.5,1,", ROWS),
        ("temp,power / 20.5,off / 21.5,ON / 22.5,true", ROWS),
        ("temp,power / 20.5,False / 21.5,True / 22.5,True", ROWS),
        ("TEMP,Quality,POWER,Quality / 20.5,Bad,0,Good / 21.5,,1, / 22.5,I/O Timeout,1,192", ROWS),
        ("Temp (°C),Power [kW] / 20.5,0 / 21.5,1 / 22.5,1", ROWS),
        (
            "entity_id,state,last_changed / sensor.temp,20.5,2024-05-01T10:00:00.000Z / "
            "sensor.temp,21.5,2024-05-01T10:01:00.000Z / sensor.temp,22.5,2024-05-01T10:02:00.000Z"
            " / switch.power,off,2024-05-01T10:00:00.000Z / switch.power,on,2024-05-01T10:01:00Z"
            " / sun.sun,above_horizon,2024-05-01T10:00:00.000Z",
            ROWS,
        ),
        (
            "tag,time,value / temp,0,20.5 / power,0,0 / TEMP,5,21.5 / power,5,1 / temp,10,22.5",
            ROWS,
        ),
        # One row at rest, and the step at the same instant.
        (
            "Time,temp,power / 0,20,0 / 0,20,5 / 1.01,21,5 / 2,22,5",
            [[20, 0], [20, 5], [21, 5], [22, 5]],
        ),
    ],
)
def test_each_export_gives_its_steps(read, text, expected):
    np.testing.assert_array_equal(read(text), expected)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("time", ["2024-05-01 23:59:00", "2024-05-02 00:00:00", "2024-05-02 00:01:00"]),
        ("when", ["01.05.2024 23:59", "02.05.2024 00:00", "02.05.2024 00:01"]),
        ("time", ["5/1/2024 11:59:00 PM", "5/2/2024 12:00:00 AM", "5/2/2024 12:01:00 AM"]),
        ("time", ["01/05/2024 23:59", "02/05/2024 0:00", "02/05/2024 0:01"]),
        ("time", ["01-May-24 23:59:00", "02-May-24 00:00:00", "02-May-24 00:01:00"]),
        ("time", ["May 1 2024 23:59", "May 2 2024 00:00", "May 2 2024 00:01"]),
        ("time", ["1 May 2024 23:59", "2 May 2024 00:00", "2 May 2024 00:01"]),
        ("time", ["01.05.2024 23:59", "02.05.2024", "02.05.2024 00:01"]),
        ("time", ["23:59:00", "00:00:00", "00:01:00"]),
        ("Date,Time", ["2024-05-01,23:59:00", "2024-05-02,00:00:00", "2024-05-02,00:01:00"]),
        ("time", ["2024-10-27T02:59+02:00", "2024-10-27T02:00+01:00", "2024-10-27T02:01+01:00"]),
        ("timestamp", [1714600000000, 1714600060000, 1714600120000]),
        ("time", [45413.5, 45413.500694444, 45413.501388889]),
        ("Time (min)", [0, 1, 2]),
    ],
)
def test_each_way_to_write_a_minute_gives_sixty_seconds(read, header, times):
    np.testing.assert_array_equal(read(timed(times, header)), ROWS)
    assert read.logged.recording.dt == 60


def by_tag(times=(0, 60, 120), second="temp"):
    rows = zip(times, ("temp", second, "temp"), ROWS, strict=True)
    lines = (f"{tag},{time},{y} / power,{time},{u}" for time, tag, (y, u) in rows)
    return " / ".join(["tag,time,value", *lines])


@pytest.mark.parametrize("tag", ["Temp", '" temp  "', "temp\xa0", "\ufefftemp\u200b", "temp."])
def test_a_tag_is_the_same_however_it_was_typed(read, tag, caplog):
    np.testing.assert_array_equal(read(by_tag(second=tag)), ROWS)
    assert not caplog.text


def test_a_tag_that_may_be_a_misspelling_is_reported(read, caplog):
    assert 21.5 not in read(by_tag(second="te mp"))
    assert "the rows of the tag 'te mp' are left out" in caplog.text


def test_a_row_per_change_may_have_a_spreadsheets_dates(read):
    np.testing.assert_array_equal(read(by_tag([45413.5, 45413.500694444, 45413.501388889])), ROWS)
    assert read.logged.recording.dt == 60


@pytest.mark.parametrize(
    "layout",
    [
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S+01:00",
        "%b %d, %Y %I:%M:%S.%f %p",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_a_long_log_keeps_its_seconds_in_any_layout(read, layout):
    """Past some hundreds of rows, NumPy parses times in another way."""
    times = pd.date_range("2024-05-13 11:00", periods=2000, freq="37s").strftime(layout)
    rows = (f'"{time}",{k},1' for k, time in enumerate(times))
    steps = read(" / ".join(["time,temp,power", *rows]))
    np.testing.assert_array_equal(steps[:, 0], np.arange(2000))
    assert read.logged.recording.dt == 37


def test_statuses_are_gaps_and_are_counted(read, caplog):
    steps = read("temp,power / 1,1 / Bad,2 / I/O Timeout,3 / unavailable,unknown / 5,5")
    np.testing.assert_array_equal(steps, [[1, 1], [NAN, 2], [NAN, 3], [NAN, NAN], [5, 5]])
    assert "3 cells of 'temp'" in caplog.text and "1 cells of 'power'" in caplog.text


def test_a_slower_log_is_resampled_but_not_across_a_silence(read):
    steps = read("time,temp,power / 0,0,1 / 60,6,2 / 120,12,3 / 3720,50,4 / 3780,56,5", dt=10)
    np.testing.assert_allclose(steps[:13, 0], np.arange(13))
    assert steps[:13, 1].tolist() == [1] * 6 + [2] * 6 + [3]
    assert np.isnan(steps[13:372, 0]).all() and steps[372:, 0] == pytest.approx(np.arange(50, 57))


def test_a_faster_log_gives_each_step_the_inputs_mean(read):
    rows = (f"{t},{t},{int(t % 10 < 3)}" for t in range(30))
    steps = read(" / ".join(["time,temp,power", *rows]), dt=10)
    np.testing.assert_allclose(steps, [[0, 0.3], [10, 0.3], [20, 0.3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (timed([0, 10, 27]), r"line 4, column 'time': the times are uneven.*give dt"),
        ("t;temp;power / a;999;58 / b;1.000;59", r"line 3.*may be 1.0 or 1000.0.*separator"),
        (timed([0, "soon", 2]), r"line 3, column 'time': its time is missing"),
        ("temp,power / 1,heat / 2,idle", r"'power' holds no number"),
        ("temp,heat / 1,2", r"no column 'power'; there are \['temp', 'heat'\]$"),
        ("temp,temp,power / 1,2,3", r"2 columns are named 'temp'"),
        (
            " / ".join(["time,temp,power", *(f"10:0{i // 2},{i},1" for i in range(16))]),
            r"line 3.*times come twice with different values",
        ),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_its_place(read, text, message):
    with pytest.raises(InvalidArgument, match=message):
        read(text)


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", [1, -1])
def test_summer_time_neither_doubles_nor_loses_an_hour(read, day, minutes, order):
    times = pd.date_range(day, periods=30, freq=f"{minutes}min", tz="Europe/Berlin")
    rows = [f"{time:%Y-%m-%d %H:%M},{i},1" for i, time in enumerate(times)][::order]
    text = " / ".join(["time,temp,power", *rows])
    with pytest.raises(InvalidArgument, match=r"line \d+.*summer time"):
        read(text)
    assert read(text, timezone="Europe/Berlin")[:, 0].tolist() == list(range(30))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sampled_from([0.02, 1, 900]), st.booleans())
def test_jitter_dropouts_and_order_move_no_sample(seed, dt, newest_first):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(200, 2))
    kept = np.setdiff1d(np.arange(200), rng.integers(1, 199, 8))
    times = pd.Timestamp("2024-06-01") + pd.to_timedelta(
        (kept + rng.uniform(-0.05, 0.05, len(kept))) * dt, unit="s"
    )
    frame = pd.DataFrame(truth[kept], times, ["temp", "power"])[:: -1 if newest_first else 1]
    for given_dt in (None, dt):
        logged = logs.read(frame, None, None, ["temp"], ["power"], dt=given_dt)
        assert np.flatnonzero(~np.isnan(logged.y)).tolist() == kept.tolist()
        np.testing.assert_array_equal(np.column_stack(logged[:2])[kept], truth[kept])
