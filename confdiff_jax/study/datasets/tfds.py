"""TensorFlow Datasets, used without TensorFlow."""

from confdiff_jax.study.datasets.catalogue import Remote


def remotes(name: str) -> dict[str, Remote]:
    """Returns the address, size and sum that TFDS has registered for each file of a data set.

    Fetching is left to `download`: TFDS's own downloader has no timeout, tries ten times in
    threads that Ctrl-C cannot stop, and trusts a damaged file that it finds in its cache.
    """
    import tensorflow_datasets as tfds

    infos = tfds.builder_cls(name).url_infos
    return {i.filename: Remote(url, int(i.size), i.checksum) for url, i in infos.items()}
