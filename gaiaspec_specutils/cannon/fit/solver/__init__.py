"""The compiled solver that every fit uses. `problem.Problem` is its face toward Python."""
