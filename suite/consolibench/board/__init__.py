"""Turns records into ranked tables, verdicts on claims, and figures.

A record is one seed of a method on a task. An entry is all the seeds of one method with one
setting, at one value of what the task sweeps, such as one budget. A row's score is a `Mean` of
entries: one for each swept value and, in a family's summary, for each task.

`load` reads the records, `select` groups them into entries, and `results` gathers those of a task.
At each swept value, `choices` picks a method's setting and `comparators` its ablation and control.
`build_rows` averages them into rows, `tables` ranks the rows, and `render` shows them.

To add a column for a metric, edit the family's `columns.py`. To add one that every table has, edit
`render/cells.py`.
"""
