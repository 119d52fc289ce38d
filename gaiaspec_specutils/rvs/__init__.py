"""RVS spectra in, tables of labels and verdicts out."""
