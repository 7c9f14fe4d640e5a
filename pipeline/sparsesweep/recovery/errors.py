"""Why a recovery function gave no answer."""


class UnprovedError(RuntimeError):
    """No solver could prove its answer. This says nothing about whether recovery succeeds."""


class InfeasibleError(ValueError):
    """No x fits the data to within τ."""


class NotRegularError(ValueError):
    """The instance does not meet the conditions of the closed form."""
