"""The ``train`` and ``validate`` commands of each kind of model."""
