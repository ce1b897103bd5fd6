"""`reknit demo`."""


def demo() -> None:
    pass
