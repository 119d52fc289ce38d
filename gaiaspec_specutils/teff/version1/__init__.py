"""Models of format 1, which have no thermometer. They are read and applied, but not trained."""
