"""The exceptions. The extension raises these too."""


class Error(RuntimeError):
    """A call failed.

    If `on_all_ranks`, every rank has this same error, and all can go on. Otherwise the other ranks may be
    waiting for this one, and the job must be aborted.
    """

    __module__ = "gridgemm"

    def __init__(self, message: str, on_all_ranks: bool = True) -> None:
        super().__init__(message)
        self.on_all_ranks = on_all_ranks


class BadInputError(Error, ValueError):
    """An argument or a file is unfit, or there is too little memory for it."""

    __module__ = "gridgemm"


class CheckError(Error):
    """A result failed the check."""

    __module__ = "gridgemm"
