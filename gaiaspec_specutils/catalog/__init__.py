"""The only code that takes a column or an id from a user's table, and the tables given back."""
