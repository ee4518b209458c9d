"""Read columns of numbers from a file, as people and instruments save them.

`table.read_table` takes these steps, each in a module of its own:

    source   a file or a `workbook`, to text
    text     its lines, the comments and the separator, with `rows` to split them into cells
    layout   where the data start: a `sample` of rows shows their `shape`, and above is the `header`
    fields   the columns that were asked for
    body     which rows are data, and an account of the others; it checks `widths`, and the
             `totals` and other `summaries`
    numbers  a column of `cells` as numbers, or else `dates`; `markers` knows those such as -999
    labels   a column that names each row's group

Only the layout is worked out row by row. Whole columns are Arrow's work, in a file of any length.
"""
