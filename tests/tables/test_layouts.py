"""Invented files, laid out as instruments, agencies and other programs lay out theirs."""

import datetime
import io
import tracemalloc

import openpyxl
import pytest
from reading import days, read, read_as_typed, unused

X, Y = [1.5, 2.5, 4, 7], [3.1, 4.9, 7.2, 8.8]


def rows(form):
    return "".join(
        form.format(n=n, x=x, y=y) + "\n" for n, (x, y) in enumerate(zip(X, Y, strict=True), 1)
    )


NAMED = {
    "row names in quotes": '"dose","gain"\n' + rows('"plot {n}",{x},{y}'),
    "row names and a last column of text": '"dose"\t"gain"\t"g"\n' + rows('"{n}"\t{x}\t{y}\t"a"'),
    "row names that count": "dose gain\n" + rows("{n} {x} {y}"),
    "row names in words": "dose gain\n" + rows("r{n} {x} {y}"),
    "nothing above the first column": "      dose gain\n" + rows("19{n}0  {x} {y}"),
    "a logger's rows of names, units and methods": (
        '"LOG","Site","1"\n"RECORD","dose","gain"\n"RN","TS","m"\n"","","Avg"\n'
        + rows("{n},{x},{y}")
    ),
    "a title as wide as the table": "a,b,c\nid,dose,gain\n-,mg,%\n" + rows("{n},{x},{y}"),
    "numbers in the details": (
        "Channels\t2\t\t\nSamples\t4\t4\t\nUnit\tN\tV\t\nX0\t0.0\t0.0\t\n***End***\t\t\t\n"
        "X\tdose\tgain\tComment\n" + rows("\t{x}\t{y}")
    ),
    "names and units in comments": "#id dose gain\n#no m/s hPa\n" + rows("{n} {x} {y}"),
    "a name that starts like a comment": "#,dose,gain,Event\n" + rows("{n},{x},{y},"),
    "field formats": "id\tdose\tgain\n5s\t14n\t10n\n" + rows("A\t{x}\t{y}"),
    "units for some columns": " id dose gain\n      mg   mm\n" + rows("  {n} {x} {y}"),
    "a unit that is not listed": "id,dose,gain\nnumber,sec,microstrain\n" + rows("{n},{x},{y}"),
    "a rule": "id dose gain\n-- ---- ----\n" + rows("{n} {x} {y}"),
    "prose with numbers": (
        "From 01/01/2020 through 01/04/2020\nLatitude 40.0 Longitude -105.0 here\nid,dose,gain\n"
        + rows("{n},{x},{y}")
    ),
    "groups": ",Input,Output,\nid,dose,gain,\n" + rows("{n},{x},{y},"),
    "a last column of several words": "dose gain name\n" + rows("{x} {y} run it again"),
    "a separator inside quotes": "id,dose,gain\n" + rows('"a, ""b, c""", {x}, "{y}"'),
}


@pytest.mark.parametrize("layout", NAMED)
def test_names_stay_with_their_columns(layout):
    by_name = read(NAMED[layout], "dose", "gain")
    numbers = ("1", "2") if layout == "a last column of several words" else ("2", "3")
    for table in by_name, read(NAMED[layout], *numbers):
        assert (table.names, table.x.tolist(), table.y.tolist()) == (["dose", "gain"], X, Y)
        assert unused(table) == {}


@pytest.mark.parametrize(
    "above",
    [
        "Dark: No\nPixels: 4\n>>>>>Begin Spectral Data<<<<<\n",
        "TITLE\tsample\nNPOINTS\t4\nXYDATA\n",
        "Spectrometers: ABC123\n",
        "(nm)\t(counts)\n",
    ],
)
def test_details_and_units_are_not_names(above):
    table = read(above + rows("{x}\t{y}") + ">>>>>End<<<<<\n")
    assert (table.names, table.y.tolist()) == (["column 1", "column 2"], Y)


def test_names_that_may_have_shifted_are_not_used():
    text = "dose gain\n" + rows("1{n}0 {x} {y}")
    with pytest.raises(ValueError, match="one name for each of the 3: give the column's number"):
        read(text, "dose", "gain")
    assert read(text, "2", "3").y.tolist() == Y


def test_a_column_of_labels_is_not_taken_for_a_footer():
    with pytest.raises(ValueError, match="line 2: 'YR1' in column 'code' is not a number"):
        read("code,x,y\n" + rows("YR{n},{x},{y}"), "code", "y")


def test_words_under_the_names_are_reported_and_a_padded_comment_is_no_row():
    table = read("id,x,y\nblank,ND,ND\n# checked,,\n" + rows("s{n},{x},{y}"), "x", "y")
    assert table.y.tolist() == Y and unused(table) == {"comments": [3], "left_out": [2]}


def test_years_may_head_a_wide_table():
    text = '"Source","Survey",\n\n"Land","1960","1961",\n"A","","",\n' + rows('"B, C","{x}","{y}",')
    for table in read(text, "1960", "1961"), read(text, "2", "3"):
        assert (table.names, table.y.tolist()) == (["1960", "1961"], Y)
        assert unused(table) == {"skipped": [4]}


def test_a_name_may_run_over_two_lines():
    table = read('"dose\n(mg)","gain\n(g)"\n' + rows("{x},{y}") + "1,NA\n")
    assert table.names == ["dose (mg)", "gain (g)"] and unused(table) == {"skipped": [8]}


def test_a_paged_table_accounts_for_every_line():
    header = "Year  Jan  Feb  Year\n"
    text = f"Index\n\n{header}1880  -18  ***  1880\n1881   19   14  1881\n\n{header}"
    text += "# revised\n1882   16   12  1882\n1883   11\n\nDivide by 100 for 1 degree\n"
    table = read(text, "Year", "Feb")
    assert table.x.tolist() == [1881, 1882] and table.header_line == 3
    assert unused(table) == {"skipped": [4, 10], "footer": [12], "comments": [8], "left_out": [7]}


@pytest.mark.parametrize(
    "text, line",
    [
        (rows("s{n},{x},{y}") + "All sites,15,24\n", 6),
        (rows("s{n},{x},{y}") + "Europe,15,24\n", 6),
        ("Europe,15.02,24.1\n" + rows("s{n},{x},{y}"), 2),
        (rows("s{n},{x},{y}") + "Europe,3.75,24\n", 6),
        (rows("s{n},{x},{y}").replace("s3", "Subtotal,4,8\ns3"), 4),
        (rows("s{n},{x},{y}").replace("s3", "s2 Total,4,8\ns3"), 4),
    ],
)
def test_a_total_is_reported_and_not_fitted(text, line):
    table = read("site,x,y\n" + text, "x", "y")
    assert table.y.tolist() == Y and list(unused(table).values()) == [[line]]
    assert len(read_as_typed("site,x,y\n" + text, "--x x --y y --skip none").y) == 5


def test_data_that_resemble_a_total_are_fitted():
    assert len(read("".join(f"s{k},{2**k},{2 ** (k + 1)}\n" for k in range(14)), "2", "3").y) == 14
    assert len(read("IDA,1,2\nAid total,2,5\nND,5,1\nSD,3,4\n", "2", "3").y) == 4
    assert len(read("1,2\n2,4\n3,6\n6,12\n").y) == 4
    assert len(read("stat,x,y\n" + rows("mean,{x},{y}"), "x", "y").y) == 4


PLAIN = "x,y\n" + rows("{x},{y}")
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
NUMBERED = "id,x,y\n" + rows("#{n},{x},{y}")
DOUBTS = {
    "a mark": (PLAIN + "8,MM\n9,MM\n", "", "--missing MM"),
    "many marks": (PLAIN + "".join(f"8,<{k}\n" for k in range(9)), "", "--missing any"),
    "an overflow": (PLAIN + "8,INF\n", "", "--missing INF"),
    "nines": (PLAIN + "8,-99.990\n", "", "--missing -99.99"),
    "nines in two columns": (PLAIN + "8,9999\n-999,1\n", "", "--missing -999 9999"),
    "nines with a comma": (GERMAN + "8;-9,9\n", "", "--missing -9.9"),
    "labels like comments": (NUMBERED.replace("#2", "A"), "--x x --y y", "--comments none"),
    "only such labels": (NUMBERED, "--x x --y y", "--comments none"),
    "a detail or a name": ("Samples,4\n" + rows("{x},{y}"), "", "--header none"),
    "numbers as names": ("nm,10,20\n" + rows("{n},{x},{y}"), "--x 2 --y 3", "--header 1"),
    "numbered columns": (",0,1\n" + rows("{n},{x},{y}"), "--x 2 --y 3", "--header 1"),
    "a second table": (PLAIN + "a,b\n1,2\n", "", "--skip 6-"),
    "a count": ("4 3\n" + rows("{n} {x} {y}"), "--x 2 --y 3", "--skip 1"),
    "flags": (PLAIN.replace("4.9", "4.9*").replace("8.8", '"†8.8 e"'), "", "--strip '*†e'"),
    "flags on the last row": (PLAIN.replace("7,8.8", "7*,8.8*"), "", "--strip '*'"),
    "a stray quote": (PLAIN.replace("2.5", '"a,b\n2.5'), "", "--skip 3"),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_refusal_names_an_option_that_then_works(doubt):
    text, columns, cure = DOUBTS[doubt]
    with pytest.raises(ValueError) as refusal:
        read_as_typed(text, columns)
    assert cure in str(refusal.value)
    table = read_as_typed(text, f"{columns} {cure}")
    assert (table.x.tolist(), table.y.tolist()) == (X, Y)


def test_the_second_table_is_found_by_its_line_or_its_names():
    text = "a,b\n1,2\n2,3\n3,5\n4,6\n5,9\n\n" + PLAIN
    assert read(text, header=8).y.tolist() == read(text, "x", "y").y.tolist() == Y


def test_other_encodings_separators_and_comments_can_be_named():
    japanese = PLAIN.replace("x,y", "年月,平均気温").encode("cp932")
    with pytest.raises(ValueError, match="--encoding"):
        read(japanese, "年月")
    assert read(japanese, encoding="cp932").names == ["年月", "平均気温"]
    assert read("é,è\n1,2\n".encode("cp1252")).names == ["é", "è"]
    text = PLAIN.replace(",", "&").replace("4&", "! 3&3\n4&")
    assert read_as_typed(text, "--separator & --comments !").y.tolist() == Y


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_workbook_is_read_by_its_rows():
    first, second = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 2, 12)
    data = [
        [],
        [None, "day", "level\n(m)"],
        [None, first, 980],
        [None, first],
        [None, second, 1.125],
    ]
    table = read(workbook(Notes=[["Made in", 2024]], Data=data))
    assert (table.names, table.y.tolist()) == (["day", "level (m)"], [980, 1.125])
    assert days(table.x, first) == [0, 1.5] and unused(table) == {"skipped": [4]}


def test_a_workbook_with_two_tables_needs_a_sheet():
    book = workbook(One=[[1, 2], [3, 4]], Two=list(zip(X, Y, strict=True)))
    with pytest.raises(ValueError, match="--sheet, from: One, Two"):
        read(book)
    assert read(book, sheet="two").y.tolist() == Y
    with pytest.raises(ValueError, match="not a workbook"):
        read(book[:500])


def changed(book, change):
    opened = openpyxl.load_workbook(io.BytesIO(book))
    change(opened)
    opened.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state):
    book = workbook(
        Lookup=[[1, 2], [3, 4]], Data=[(str(x), str(y)) for x, y in zip(X, Y, strict=True)]
    )
    book = changed(book, lambda opened: setattr(opened["Lookup"], "sheet_state", state))
    assert read(book).y.tolist() == Y and read(book, sheet="lookup").y.tolist() == [2, 4]
    with pytest.raises(ValueError, match="--sheet: Lookup"):
        read(changed(book, lambda opened: opened["Data"].delete_rows(1, 4)))


def test_a_workbooks_numbers_are_numbers_whatever_the_decimal_mark():
    book = workbook(Data=[["x", "y"], [1, 1.125], [2, "2,5"], [3, 3.375]])
    assert read(book, decimal=",").y.tolist() == [1.125, 2.5, 3.375]
    with pytest.raises(ValueError, match="--decimal"):
        read(book)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_is_named_before_its_rectangle_is_allocated(cell):
    book = workbook(Data=list(zip(X, Y, strict=True)), Scratch=[["notes"]])
    stray = changed(book, lambda opened: opened["Scratch"].__setitem__(cell, "oops"))
    with pytest.raises(ValueError, match=f"'Scratch' reaches to {cell}"):
        read(stray)
    formatted = changed(book, lambda opened: setattr(opened["Data"][cell], "number_format", "0%"))
    assert read(stray, sheet="Data").y.tolist() == read(formatted).y.tolist() == Y


def test_a_small_file_reserves_little_memory():
    read(PLAIN)
    tracemalloc.start()
    read(PLAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


def test_flags_may_stand_on_every_number_and_on_a_name():
    text = "x,y*\n" + rows("{x},{y}*") + "9,#DIV/0!\n"
    table = read_as_typed(text, "--y 'y*' --strip '*#'")
    assert table.y.tolist() == Y and unused(table) == {"skipped": [6]}
    with pytest.raises(ValueError, match="would change it"):
        read_as_typed(text, "--strip '*-'")
