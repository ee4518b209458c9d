"""Numbers and dates in their many spellings, in short files and long."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import days, read, unused


def as_y(*cells, **options):
    return read("x\ty\n" + "".join(f"{k}\t{cell}\n" for k, cell in enumerate(cells)), **options).y


def as_x(*cells, **options):
    return read("x\ty\n" + "".join(f"{cell}\t{k}\n" for k, cell in enumerate(cells)), **options).x


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["3.1%", "-4 %", "0"], [3.1, -4, 0]),
        (["$1,234.50", "-$2", "$-3", "($4.25)"], [1234.5, -2, -3, -4.25]),
        (["1.234,50 €", "−2 €"], [1234.5, -2]),
        (["3.1D+00", "-2.5d-1", "+1E2"], [3.1, -0.25, 100]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
    ],
)
def test_a_number_may_be_dressed(cells, expected):
    assert as_y(*cells).tolist() == expected


@pytest.mark.parametrize(
    "cells, message",
    [
        (["5%", "0.06"], "line 3: .* no percent sign"),
        (["$5", "€6"], "mixes the currencies"),
        (["995", "1.010"], "line 3: .* --decimal comma"),
    ],
)
def test_a_column_in_two_measures_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        as_y(*cells)


@pytest.mark.parametrize("mark", [-99.99, -999, 9999, 999.9, -9.99e33, -99.9000015])
def test_nines_far_outside_a_column_are_not_fitted_unasked(mark):
    rain = [0, 12, 310, 45, 7, 150, 88, 3, 61, 20, 240, 5]
    with pytest.raises(ValueError, match="line 14: .* --missing"):
        as_y(*rain, mark)
    assert as_y(*rain, mark, missing=[str(mark)]).tolist() == rain
    assert as_y(*rain, mark, missing=["none"]).tolist() == [*rain, mark]


@pytest.mark.parametrize(
    "values", [[95.2, 97, 98.1, 99.9], [0, 99.9], [-99, 1, 101, 201], [0.1, 0.12, 0.2, 0.3, 0.99]]
)
def test_nines_that_belong_are_data(values):
    assert as_y(*values).tolist() == values


def test_digits_beyond_a_floats_are_kept_by_moving_the_origin():
    table = read("".join(f"{1_700_000_000_000_000_000 + 100 * k},{k}\n" for k in range(3)))
    assert (table.origin, table.x.tolist()) == (1_700_000_000_000_000_000, [0, 100, 200])
    assert read("1700000000.001,1\n1700000000.002,2\n").origin == 0


@pytest.mark.parametrize(
    "cell, reading, expected",
    [
        ("2024-03-31 03:00 UTC+02:00", None, "2024-03-31T01:00"),
        ("2024-03-31 03:00 GMT-5", None, "2024-03-31T08:00"),
        ("31.03.2024 03:00:01,5", None, "2024-03-31T03:00:01.5"),
        ("2024-03-31 24:00:00", None, "2024-04-01"),
        ("3/31/2024 12:30:00 PM", None, "2024-03-31T12:30"),
        ("Sunday, March 31, 2024", None, "2024-03-31"),
        ("202403310130", None, "2024-03-31T01:30"),
        ("2024 Q3", None, "2024-07"),
        ("2024M03", None, "2024-03"),
        ("3/2024", None, "2024-03"),
        ("24-03-31 08:00", "ymd", "2024-03-31T08:00"),
        ("Mar-24", "mdy", "2024-03"),
        ("2024-091", "%Y-%j", "2024-03-31"),
        ("2024-03-31 03:00 EST", "%Y-%m-%d %H:%M EST", "2024-03-31T03:00"),
    ],
)
def test_a_date_is_read_as_it_is_written(cell, reading, expected):
    assert as_x(cell, cell, dates=reading)[0] == np.datetime64(expected)


@pytest.mark.parametrize("reading", ["dmy", "%d-%b-%y"])
def test_short_years_stay_in_one_run(reading):
    cells = [f"01-Jan-{year % 100:02}" for year in range(1950, 2021, 10)]
    with pytest.raises(ValueError, match="--dates"):
        as_x(*cells)
    years = as_x(*cells, dates=reading).astype("datetime64[Y]").astype(str)
    assert years.tolist() == list(map(str, range(1950, 2021, 10)))


def test_columns_can_be_joined_into_a_date():
    text = "Date;Time;T\n01.03.2024;06:00;1,5\n02.03.2024;12:00;1,7\n"
    assert days(read(text, "Date+Time", "T").x, "2024-03") == [0.25, 1.5]
    assert as_x("20240101", "20240102", dates="none").tolist() == [20240101, 20240102]


@pytest.mark.parametrize("separator, decimal", [(",", "."), (";", ","), ("  ", ".")])
def test_far_down_a_long_file_every_line_is_still_accounted_for(separator, decimal):
    y = np.random.default_rng(0).normal(size=5000).round(4)
    lines = [f"{k}{separator}{value}".replace(".", decimal) for k, value in enumerate(y)]
    lines[3000], lines[3500], lines[4000] = f"3000{separator}NA", "# a note", ""
    table = read("\n".join([*lines, "Exported today"]))
    assert unused(table) == {"skipped": [3001], "comments": [3501], "footer": [5001]}
    assert table.y.tolist() == np.delete(y, [3000, 3500, 4000]).tolist()
    assert table.account.used.tolist() == (table.x + 1).tolist()
    lines[4500] = f"4500{separator}high"
    with pytest.raises(ValueError, match="line 4501: 'high'"):
        read("\n".join(lines))


PIECES = ["1", "2.5", "-3", "x", "y", "NA", "2024-01-05", "10:00", "Total", "é", "#", "%", '"', "-"]
PIECES += [",", ",", ";", " ", "\t", "\n", "\n", "1,2\n", "3 4\n"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from([None, "none", 1, 2]))
def test_any_text_is_read_or_refused(pieces, header):
    with contextlib.suppress(ValueError):
        table = read("".join(pieces), "1", "2", header=header)
        lines = np.concatenate(table.account)
        assert len(table.y) == len(table.account.used) and len(set(lines)) == len(lines)


def test_reading_does_not_import_pandas(tmp_path):
    (path := tmp_path / "t.csv").write_text('a,t,y\n"b, c",31.01.2024,5%\nd,01.02.2024\n')
    script = (
        "import sys; from jaxpoly._tables.table import *\n"
        "read_table(sys.argv[1], Wanted(['t'], 'y', by='y'), Options())\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
