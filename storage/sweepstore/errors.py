"""Why a store cannot be used."""


class StoreError(OSError):
    """The store cannot be read or written just now. What it holds is unharmed."""


class StoreGoneError(RuntimeError):
    """The store that a run began on is no longer at its path."""

    def __str__(self) -> str:
        return (
            f"The store {self.args[0]} was deleted, moved or replaced, or another run has brought "
            "new code to it. This run stops."
        )
