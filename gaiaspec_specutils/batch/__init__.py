"""Runs of any size, from files to a file.

`inputs` finds the files and `plan` groups or divides them into units. `tasks` turns a unit into
`parts`, which are finished rows on disk, in this process or on one of the `executors`. `run` skips
the parts that exist and writes the output. `fitting` and `flagging` are the two jobs.
"""
