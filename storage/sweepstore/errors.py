"""Why a store cannot be used."""


class StoreError(OSError):
    """The store cannot be read or written just now. What it holds is unharmed."""
