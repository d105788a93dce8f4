"""The real data sets, against facts that their authors published and other readers."""

import gzip
import hashlib
import shutil

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets import decoding, formats, load, load_fashion_votes
from confdiff_jax.papers.datasets.catalogue import SOURCES


@pytest.fixture
def real(data_dir):
    return lambda name: load(name, data_dir=data_dir)


@pytest.mark.parametrize(
    ("name", "shape", "class_column"),
    [
        ("optdigits", (5620, 64), 64),
        ("usps", (9298, 256), 0),
        ("pendigits", (10992, 16), 16),
        ("letter", (20000, 16), 0),
        ("cnae9", (1080, 856), 0),
    ],
)
def test_tables_equal_what_pandas_reads(real, data_dir, name, shape, class_column):
    separator = r"\s+" if name == "usps" else ","
    table = pd.concat(
        pd.read_csv(data_dir / name / file.name, sep=separator, header=None)
        for file in SOURCES[name].files
    )
    names, classes = np.unique(table.pop(class_column), return_inverse=True)
    data = real(name)
    assert (data.items.shape, data.train_size) == (shape, None)
    np.testing.assert_array_equal(data.items, table.to_numpy(np.float32), strict=True)
    np.testing.assert_array_equal(data.classes, classes.astype(np.int32), strict=True)
    assert data.class_names == tuple(str(name).removesuffix(".0") for name in names)


def test_scikit_learns_digits_are_the_test_rows_of_optdigits(real):
    digits, optdigits = real("digits"), real("optdigits")
    np.testing.assert_array_equal(digits.items, optdigits.items[3823:], strict=True)
    np.testing.assert_array_equal(digits.classes, optdigits.classes[3823:], strict=True)


def test_mnist_has_its_well_known_statistics(real):
    data = real("mnist")
    assert (data.items.shape, data.train_size) == ((70000, 28, 28, 1), 60000)
    assert data.items[:60000].mean() / 255 == pytest.approx(0.1307, abs=5e-5)
    assert data.classes[:5].tolist() == [5, 0, 4, 1, 9]
    assert data.classes[60000:60005].tolist() == [7, 2, 1, 0, 4]


def test_kmnist_downloads_with_the_catalogue_s_sums(data_dir, server):
    for path in (data_dir / "kmnist").glob("*.gz"):
        server.files[f"/kmnist/{path.name}"] = path.read_bytes()
    data = load("kmnist", mirror=server.url)
    assert len(server.requests) == 4
    assert np.bincount(data.classes[:60000]).tolist() == [6000] * 10
    test_images = gzip.decompress(server.files["/kmnist/t10k-images-idx3-ubyte.gz"])
    assert data.items[60000:].tobytes() == test_images[16:]


def test_kmnist_in_the_mnist_folder_is_recognised(data_dir, tmp_path):
    shutil.copytree(data_dir / "kmnist", tmp_path / "mnist")
    with pytest.raises(InputError, match=r"mnist.train-images.*it is kmnist's train-images"):
        load("mnist", data_dir=tmp_path)


def test_fashions_votes_line_up_with_its_test_images(real, data_dir):
    if not (SOURCES["fashion"].system_folder.is_dir() or (data_dir / "fashion").is_dir()):
        pytest.skip("Fashion-MNIST is not installed")
    data, votes = real("fashion"), load_fashion_votes(data_dir=data_dir)
    agreement = np.mean(votes.argmax(axis=1) == data.classes[data.train_size :])
    assert agreement == pytest.approx(0.82, abs=0.005)


def test_cifars_parquet_test_shard_holds_upstreams_bytes(data_dir):
    [shard] = (data_dir / "cifar10").glob("test*.parquet")
    images, classes = formats.read_cifar_parquet(shard)
    planes = images.transpose(0, 3, 1, 2).reshape(10000, -1)
    test_batch = np.column_stack([classes.astype(np.uint8), planes]).tobytes()
    # The sum of test_batch.bin that Apache MXNet publishes.
    assert hashlib.sha1(test_batch).hexdigest() == "67eb016db431130d61cd03c7ad570b013799c88c"
    assert SOURCES["cifar10"].splits["test"] == (10000, decoding.fingerprint((images, classes)))
