"""The build and the scores of the bundled XP model."""
