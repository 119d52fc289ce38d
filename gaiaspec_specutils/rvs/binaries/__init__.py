"""Two dwarfs in one spectrum: the model, the search and the statistics."""
