"""A row is left out as a summary only if its values are one. Doubt is refused."""

import io

import numpy as np
import pandas as pd
import pytest
from reading import read_as_typed, unused

ROWS = "a,1.5,3.1\nb,2.5,4.9\nc,4,7.2\nd,7,8.8\n"  # the sums are 15 and 24


def read(rows, options=""):
    return read_as_typed(f"name,x,y\n{rows}", f"--x x --y y {options}")


@pytest.mark.parametrize(
    "summary",
    [
        "Total,15,24",
        "Totals:,15.0,24.1",
        "Total,,99",
        "Overall,3.75,6",
        "Mean,3.8,6.0\nSD,2.4,2.5\nSEM,1.2,1.25\nN,4,4",
        "Min,1.5,3.1\nMax,7,8.8",
        "Median,3.25,6.05\nVariance,5.75,6.3\nCV (%),64,42\nRange,5.5,5.7",
        "Summary,x,y\nSum,15,24\n\nExported on Monday",
    ],
)
def test_true_summaries_are_the_footer(summary):
    table = read(f"{ROWS}{summary}\n")
    assert table.y.tolist() == [3.1, 4.9, 7.2, 8.8] and list(unused(table)) == ["footer"]


@pytest.mark.parametrize(
    "rows",
    [
        "Total,15,24\n" + ROWS,
        "a,1.5,3.1\nb,2.5,4.9\nQ1 Total,4,8\nc,4,7.2\nQ2 Total,4,7.2\nH1 Total,8,15.2\nd,7,8.8\n",
        "a,1.5,3.1\nb,2.5,4.9\nAverage,2,4\nc,4,7.2\nd,7,8.8\nAverage,5.5,8\n",
        "a,1.5,3.1\nb,2.5,4.9\nMean,2,4\nSD,0.71,1.27\nc,4,7.2\nd,7,8.8\n",
    ],
)
def test_summaries_of_groups_are_left_out_wherever_they_stand(rows):
    assert read(rows).y.tolist() == [3.1, 4.9, 7.2, 8.8]


@pytest.mark.parametrize(
    "rows",
    [
        "Max,3,5",
        "Min,2,3\nSD,5,6\nN,4,7",
        "All Saints,5,7",
        "All Stars,4,7.2",
        "Total Recall,6,9",
        "Average,3,5\ne,5,6\nAverage,6,8",
        "e,15,17",
        "e,9,24",
    ],
)
def test_a_row_with_such_a_name_or_one_such_value_is_data(rows):
    table = read(f"{ROWS}{rows}\n")
    assert len(table.y) == 5 + rows.count("\n") and unused(table) == {}


def test_a_dog_called_max_is_part_of_the_total():
    assert unused(read(ROWS + "Max,3,5\nTotal,18,29\n")) == {"footer": [7]}


@pytest.mark.parametrize(
    "text, line",
    [
        (f"name,x,y\n{ROWS}Total,15,30\n", 6),
        (f"name,x,y\n{ROWS}Average,5,6\n", 6),
        (f"name,x,y\n{ROWS}Total of all sites,150,240\n", 6),
        (f"name,x,y\n{ROWS},15,24\n", 6),
        (f"name,x,y\n{ROWS},3.75,6\n", 6),
        ("x,y\n1,3\n2,5\n3,6\n6,14\n", 5),
        ("x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n", 6),
        ("tube,x,y\nA,1,2.1\nB,2,3.9\nC,3,6\nD,4,8\nE,10,20\n", 6),
        ("dog,x,y,z\nRex,1,9,5\nFern,4,20,6\nPip,2,14,7\nMax,4,20,1\n", 5),
    ],
)
def test_a_row_in_doubt_is_refused_and_either_answer_settles_it(text, line):
    with pytest.raises(ValueError, match=f"line {line} .*--skip {line} .*--skip none"):
        read_as_typed(text, "--x x --y y")
    without, whole = (read_as_typed(text, f"--x x --y y --skip {s}") for s in (line, "none"))
    assert len(without.y) + 1 == len(whole.y) == text.count("\n") - 1


def test_some_lines_can_be_skipped_and_all_the_rest_fitted():
    assert read(ROWS + "Total,15,30\n", "--skip 2 none").y.tolist() == [4.9, 7.2, 8.8, 30]


def test_random_tables_lose_their_totals_and_nothing_else():
    rng = np.random.default_rng(0)
    for count in rng.integers(4, 30, 40):
        x, y = rng.lognormal(2, 1, (2, count))
        names = rng.choice(["Ann", "Max", "Min", "SD", "All Stars", "Total Eclipse"], count)
        rows = "".join(f"{n},{a:.2f},{b:.2f}\n" for n, a, b in zip(names, x, y, strict=True))
        assert len(read(f"{rows}Total,{x.sum():.2f},{y.sum():.2f}\n").y) == count


def test_a_total_may_count_a_row_that_is_skipped():
    assert unused(read(ROWS + "Total,15,24\n", "--skip 3")) == {"footer": [6], "left_out": [3]}


def test_pandas_description_is_the_footer():
    description = pd.read_csv(io.StringIO(ROWS), names=["x", "y"]).describe().to_csv(header=False)
    assert unused(read(ROWS + description)) == {"footer": list(range(6, 14))}


def test_statistics_of_replicates_may_repeat_their_x():
    block = "a,{0},{0}.1\nb,{0},{0}.3\nMean,{0},{0}.2\nSD,{0},0.14\n"
    assert read(block.format(1) + block.format(2)).y.tolist() == [1.1, 1.3, 2.1, 2.3]


def test_a_letter_that_flags_a_number_stays_on_a_label():
    table = read(ROWS.replace("4.9", "4.9e") + "Average,3.75,6\n", "--strip e")
    assert table.y.tolist() == [3.1, 4.9, 7.2, 8.8]
