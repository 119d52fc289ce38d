"""Import paths that the manual shows. The code is in ``training/``."""
