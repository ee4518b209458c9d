import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import days, read

from jaxpoly._tables.dates import read_date

X, Y = [0, 0.5, 1, 1.5], [1.25, 2.5, -4.75, 8]
ROWS = "0,1.25\n0.5,2.5\n1,-4.75\n1.5,8\n"
CLEAN = "current,field\n" + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = ROWS.replace(",", "   ")


def quoted(text, separator):
    return "".join(f'"{line}"\n'.replace(separator, '","') for line in text.splitlines())


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "  current field\n" + SPACED,
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", "  "),
    "quoted decimal commas": quoted(GERMAN, ";"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing separators": GERMAN.replace("\n", ";;\n") + ";;;\n",
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n,\n"),
    "comments": '# a "note, 1, 2\n' + CLEAN.replace("0.5,", "# 9,9\n0.5,") + "// end\n",
    "comment after a value": CLEAN.replace("2.5", "2.5 # again"),
    "commented header": "# made today\n# current field\n" + SPACED,
    "title": "Run 5, March 2024\n\n" + CLEAN,
    "title with no gap": "Coil test,second run\n" + CLEAN,
    "details": "Operator,Kim\nSamples,4\nDate,2024-01-05\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "units": "current,field\nA,mT\n" + ROWS,
    "units in words": "current,field\namps,10^3 T\n" + ROWS,
    "numbers in the title and footer": f"Run 5 2024\ncurrent field\n{SPACED}Lab 2 rev 3\n",
    "statistics below": CLEAN + "RMS error,0.5\nR2,0.99\n",
    "no units": "current,field\n-,-\n" + ROWS,
    "units in brackets": "current field\n[A] [gauss]\n" + SPACED,
    "footer": CLEAN + "Total,7\n\nExported on 2024-01-05\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "| current | field |\n|---|---|\n" + re.sub("(.+),(.+)", r"| \1 | \2 |", ROWS),
    "typeset minus": CLEAN.replace("-", "−"),
    "a remark": CLEAN.replace("2.5", "2.5,repeated"),
    "row names": ",current,field\n" + "".join(f"{k},{row}\n" for k, row in enumerate(ROWS.split())),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_the_same(form):
    table = read(FORMS[form])
    assert (table.x.tolist(), table.y.tolist(), table.account.skipped.tolist()) == (X, Y, [])
    assert table.names == ["current", "field"]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("name", ["Feld (µT)", "°C", "Größe ±", "€/m²"])
def test_the_usual_encodings_keep_their_names(encoding, name):
    table = read(GERMAN.replace("field", name).encode(encoding), None, name.swapcase())
    assert (table.names[1], table.y.tolist()) == (name, Y)


@pytest.mark.parametrize(
    "text", [ROWS, SPACED, "A title\n" + ROWS, "Run 12 of 30\n\n" + SPACED, ROWS.replace(",", "\t")]
)
def test_a_table_needs_no_header(text):
    assert read(text).x.tolist() == X and read(text, "2", "1").x.tolist() == Y


def test_a_comma_and_a_space_are_not_a_decimal_mark():
    assert read("a, b, c\n1, 2, 3\n4, 5, 6\n", "a", "c").y.tolist() == [3, 6]


def test_names_may_hold_spaces():
    for header in "coil current  field / mT", '"coil current" "field / mT"':
        assert read(f"{header}\n{SPACED}").names == ["coil current", "field / mT"]
    assert read("t (s) v (m/s)\n" + SPACED, "V", "T").names == ["v (m/s)", "t (s)"]


@pytest.mark.parametrize("gap", ["", "?", "NA", "n/a", "NaN", "#N/A", "#DIV/0!"])
def test_rows_with_a_gap_are_skipped_and_named_wherever_they_stand(gap):
    table = read(f"# note\nx,y\n{gap},1\n{ROWS}\n2,{gap}\n{gap},3\n")
    assert (table.x.tolist(), table.account.skipped.tolist()) == (X, [3, 9, 10])


def test_other_columns_may_hold_anything():
    table = read(
        'id,x,y,note\nrun 1,1,2,"a, b\nc"\nrun 2,2,,?\nrun 3,3,4,5" pipe\nMean,2,3,\n', "x", "y"
    )
    assert (table.y.tolist(), table.account.skipped.tolist(), table.account.footer.tolist()) == (
        [2, 4],
        [4],
        [6],
    )


@pytest.mark.parametrize(
    "cells, decimal, expected",
    [
        (["1,234", "12,5"], None, [1.234, 12.5]),
        (["1,234", "1,234.5"], None, [1234, 1234.5]),
        (["1.234", "1.234,5"], None, [1234, 1234.5]),
        (["1\u00a0234,5", "1,5e3"], None, [1234.5, 1500]),
        (["1.234", "2.345"], None, [1.234, 2.345]),
        (["1,234", "2"], "point", [1234, 2]),
        (["1,234", "2"], ",", [1.234, 2]),
    ],
)
def test_a_column_shows_its_own_decimal_mark(cells, decimal, expected):
    text = "x;y\n" + "".join(f"1;{cell}\n" for cell in cells)
    assert read(text, decimal="." if decimal == "point" else decimal).y.tolist() == expected


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-02-28", "2024-03-01"),
        ("20240228", "20240301"),
        ("2024/2/28", "2024/3/1"),
        ("28/02/2024", "01/03/2024"),
        ("2/28/2024 12:00 AM", "3/1/2024 0:00"),
        ('"Feb 28, 2024"', '"Mar 1, 2024"'),
        ("28.02.2024", "01.03.2024"),
        ("28-Feb-24", "1 March 2024"),
        ("2024-02-28T01:00+01:00", "2024-03-01 00:00:00Z"),
    ],
)
def test_dates_become_days_since_the_first(dates):
    table = read(f"day,y\n{dates[1]},1\n{dates[0]},2\n")
    assert days(table.x, "2024-02-28") == [2, 0]
    assert table.y.tolist() == [1, 2]
    assert read_date("2024-03-02", table.dates.reading) == np.datetime64("2024-03-02")


def test_times_count_and_an_invalid_compact_date_is_a_number():
    assert days(read("2024-01-01 06:00 1\n2024-01-02 18:00 2\n").x, "2024") == [0.25, 1.75]
    assert read("20240228,1\n20240230,2\n").dates is None
    assert days(read("01/02/24,1\n01/03/24,2\n", dates="dmy").x, "2024-02") == [0, 29]


@given(
    st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=1, max_size=8),
    st.sampled_from([",", ";", "\t", "  "]),
    st.booleans(),
)
def test_any_numbers_survive_any_separator(rows, separator, header):
    lines = [("a", "b")] * header + [tuple(map(repr, row)) for row in rows]
    table = read("\n".join(map(separator.join, lines)), missing=["none"])
    assert np.c_[table.x, table.y].tolist() == list(map(list, rows))


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "empty"),
        (np.random.default_rng(0).bytes(5000), "UTF-8"),
        (("電流,磁場の強さ\n" + ROWS).encode("shift_jis"), "UTF-8"),
        ("current,field\n", "no rows of numbers"),
        ("y\n1\n2\n", "two columns"),
        ("a,b,c\n1,2,3\n", "--x and --y, from: a, b, c"),
        (CLEAN.replace(".", ","), "decimal comma"),
        ('x,y\n1,"1,234"\n2,"2,345"\n', "line 2: '1,234' .* ambiguous"),
        ("x;y\n1.234;0,5\n2.345;1,5\n", "line 2: '1.234' .* ambiguous"),
        ("x;y\n1;0,5\n2;1.5\n", "line 3: '1.5'"),
        ("x,y\n01/02/2024,1\n02/03/2024,2\n", "line 2: .* day or the month"),
        ("x,y\n13/02/2024,1\n02/13/2024,2\n", "line 3: .* not a valid date"),
        ("x,y\n2024-01-01 10:00 EST,1\n", "line 2: .* not a valid date"),
        (CLEAN.replace("0,1.25", "about 0,1.25"), "line 2: 'about 0'"),
        (ROWS.replace("1.25", "l.25"), "line 1: 'l.25'"),
        (CLEAN.replace("1.5,8", "ca. 1.5,8"), "line 5: 'ca. 1.5'"),
        (CLEAN.replace("1.5,8", "1.5,high"), "line 5: 'high'"),
        (CLEAN.replace("2.5", "inf"), "line 3: .* infinite"),
        (CLEAN.replace("0.5,2.5", "0.5 2.5"), "line 3"),
        (CLEAN + "\nsecond run\n" + CLEAN, "line 7"),
        (CLEAN.replace("2.5", '"2.5'), "line 3 opens a quotation"),
    ],
)
def test_doubt_gets_a_message_that_names_its_cause(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_short_row_between_spaces_is_not_guessed_at():
    with pytest.raises(ValueError, match="line 3 has 2 of 3 cells"):
        read("a b c\n1 2 3\n4   6\n7 8 9\n", "a", "b")


def test_six_digits_may_be_a_year_and_a_month():
    text = "month,y\n202311,1\n202312,2\n202401,3\n"
    with pytest.raises(ValueError, match="--dates %Y%m"):
        read(text)
    for reading in "%Y%m", "ymd":
        assert days(read(text, dates=reading).x, "2023-11") == [0, 30, 61]
    assert read(text, dates="none").x[0] == read(text.replace("202312", "202313")).x[0] == 202311


def test_a_date_needs_no_year():
    assert days(read("28 Feb,1\n01 Mar,2\n", dates="%d %b").x, "1900-02-28") == [0, 1]
    assert days(read("29 Feb,1\n01 Mar,2\n", dates="%d %b").x, "1904-02-29") == [0, 1]


def test_times_that_a_microsecond_cannot_tell_apart_are_refused():
    with pytest.raises(ValueError, match="finer than the microsecond"):
        read("".join(f"2024-01-01T10:00:00.{300 * k:09},{k}\n" for k in range(9)))
