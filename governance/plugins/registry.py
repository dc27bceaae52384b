"""The registry store that MLflow finds by entry point."""


def governed_store(store_uri: str) -> object:
    raise NotImplementedError(store_uri)
