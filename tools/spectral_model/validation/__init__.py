"""The scores of the model, as the tables of the manual."""
