"""CSV files as people save them."""

import io

import loopwise
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from loopwise.recordings.signals import read_array
from loopwise.tables import write_csv
from loopwise.text import printable

VALUES = [[20.5, 1250.5], [-0.25, 3.0]]


def save(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        "20.5,1250.5\n-0.25,3\n",
        "a,b\r\n20.5,1250.5\r\n-0.25,3",
        "\ufeffa,b\n20.5, 1250.5\n\n−0.25, 3\n,\n",
        "a;b\n20,5;1.250,5\n-0,25;3\n",
        "sep=;\na;b\n20.5;1250.5\n-0.25;3\n",
        'a,b\n"20,5","1,250.5"\n"-0,25",3\n',
        "a\tb\n20.5\t1250.5\n-0.25\t3\n".encode("utf-16"),
        "°C,b\n20.5,1250.5\n-0.25,3\n".encode("cp1252"),
        "# saved by numpy\n 2.05e+01  1.2505e+03\n-2.50e-01  3.0000e+00\n",
        "Trial 7\n\na,b\ndegC,W\n20.5,1250.5\na,b\n-0.25,3\n",
        "Trial\n20.5,1250.5\n-0.25,3\n",
        "Trial,\n,\n20.5,1250.5\n-0.25,3\n",
        "sep=,\n20.5,1250.5\n-0.25,3\n",
        "a,b\n２０．５,1250.5\n－０．２５,3\n",
        ",a,b\n0,20.5,1250.5\n1,-0.25,3\n",
        ",0,1\n0,20.5,1250.5\n1,-0.25,3\n",
        "a,b,\n20.5,1250.5,\n-0.25,3,\n",
    ],
)
def test_every_usual_form_gives_the_same_numbers(tmp_path, content):
    assert read_array(save(tmp_path, content)).tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row holds a number"),
        ("a,b\n1,2\n3\n", "line 3, column 'b': there is no finite number"),
        ("a,b\n1,2\n3,\n", "line 3, column 'b': there is no finite number"),
        ("time,a\n0,1\n5,Bad\n10,2\n", "5 s after its start, channel 'a': there is no finite"),
        ("a\n#DIV/0!\n1\n2\n", "line 2, column 'a': there is no finite number"),
        ("a\nn/a\n1\n2\n", "line 2, column 'a': there is no finite number"),
        ("a\n0,5\n1,5\n", "write decimals with a point"),
        ('a,b\n"1,234",1\n', "may be 1.234 or 1234.0"),
        ("a,b\n1,2\nTotal,2\n", "line 3: 'Total' is no data"),
        ("a,b\n" + "1.5,2\n" * 1200 + "1,5,2\n", "line 1202"),
        ("step,w\n0,2\n1,3\n", "the column 'step' may be no part of the values"),
        (b"PK\x03\x04\x00\x00\x01", "not a text file"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(loopwise.InvalidArgument, match=message):
        read_array(save(tmp_path, content))


def test_columns_are_chosen_by_name_or_position(tmp_path):
    path = save(tmp_path, "Rate,10\ntime,Temp,power\n0,20.5,1250.5\n1,-0.25,3\n")
    assert read_array(path, ["temp", 2]).tolist() == VALUES
    with pytest.raises(loopwise.InvalidArgument, match="no column 'flow'"):
        read_array(path, ["flow"])


def test_a_signal_follows_its_times(tmp_path):
    path = save(tmp_path, "time,w\n25,3\n10,2\n0,1\n")
    assert read_array(path, dt=5).ravel().tolist() == [1, 1, 2, 2, 2, 3]
    with pytest.raises(loopwise.InvalidArgument, match=r"line 2.*give dt"):
        read_array(path)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    )
)
def test_what_is_written_is_read_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_csv(pd.DataFrame(values).add_prefix("w"), path)
    np.testing.assert_array_equal(read_array(path), values)


def test_text_is_never_written_as_a_formula_or_a_control_code():
    file = io.StringIO()
    write_csv(pd.DataFrame({"=name": ["=1+1", "@x", "a-b", None], "n": [-1, 2, 3, 4]}), file)
    assert file.getvalue() == "'=name,n\n'=1+1,-1\n'@x,2\na-b,3\n,4\n"
    assert printable("é\x1b[2J\n") == "é\\x1b[2J\\n"


def test_columns_that_share_a_name_are_all_written():
    file = io.StringIO()
    write_csv(pd.DataFrame([[0.5, "holding"]], columns=["phase", "phase"]), file)
    assert file.getvalue() == "phase,phase\n0.5,holding\n"
