import dataclasses
import gzip
import io
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets import decoding, load, load_fashion_votes
from confdiff_jax.papers.datasets.catalogue import SOURCES

IMAGES = "train-images-idx3-ubyte.gz"


def test_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match=r"'minst'.*digits, mnist.*tfds:NAME"):
        load("minst")


@pytest.mark.parametrize("unzipped_name", [None, IMAGES, IMAGES.removesuffix(".gz")])
def test_idx_files_load_gzipped_or_not(toy_images, tmp_path, unzipped_name):
    if unzipped_name:
        zipped = tmp_path / "toy" / IMAGES
        content = gzip.decompress(zipped.read_bytes())
        zipped.unlink()
        zipped.with_name(unzipped_name).write_bytes(content)
    data = load("toy", data_dir=tmp_path)
    np.testing.assert_array_equal(data.items, toy_images[0], strict=True)
    np.testing.assert_array_equal(data.classes, toy_images[1].astype(np.int32), strict=True)
    assert (data.name, data.class_names, data.train_size) == ("toy", ("a", "b", "c"), 5)


def test_data_dir_falls_back_to_the_environment(toy_images, tmp_path, monkeypatch):
    monkeypatch.setenv("CONFDIFF_DATA_DIR", str(tmp_path))
    assert len(load("toy").items) == 8


def test_a_system_package_is_found_by_itself(toy_images, tmp_path):
    SOURCES["toy"] = dataclasses.replace(SOURCES["toy"], system_folder=tmp_path / "toy")
    assert len(load("toy").items) == 8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda zipped: zipped[:-20], "ended before"),
        (lambda zipped: b"", "only 0 of 46 bytes"),
        (lambda zipped: gzip.decompress(zipped)[:-1], "only 45 of 46 bytes"),
        (lambda zipped: gzip.decompress(zipped)[::-1], "SHA-256"),
        (lambda zipped: gzip.compress(gzip.decompress(zipped) + bytes(10**6)), "SHA-256"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(toy_images, tmp_path, spoil, message):
    path = tmp_path / "toy" / IMAGES
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"{IMAGES} is damaged.*{message}"):
        load("toy", data_dir=tmp_path)
    assert path.read_bytes() == spoilt


@pytest.fixture
def cifar(tmp_path, monkeypatch):
    """Shrinks CIFAR-10 to ten training and two test images, and returns them."""
    images = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
    classes = np.arange(12) % 10
    splits = {
        split: (len(images[rows]), decoding.fingerprint((images[rows], classes[rows])))
        for split, rows in {"train": slice(10), "test": slice(10, 12)}.items()
    }
    monkeypatch.setitem(SOURCES, "cifar10", dataclasses.replace(SOURCES["cifar10"], splits=splits))
    (tmp_path / "cifar10").mkdir()
    return images, classes


def write_tarball(root, images, classes, suffix=".bin"):
    path = root / "cifar10" / "cifar-10-binary.tar.gz"
    names = [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]
    with tarfile.open(path, "w:gz") as archive:
        for batch in (3, 0, 5, 2, 1, 4):  # upstream's members are not in order either
            content = b"".join(
                bytes([classes[row]]) + b"".join(images[row, ..., c].tobytes() for c in range(3))
                for row in (2 * batch, 2 * batch + 1)
            )
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{names[batch]}{suffix}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def write_parquet(root, images, classes):
    def png(image):
        Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue(), "path": None}

    table = pa.table({"img": [png(image) for image in images], "label": classes})
    shards = {"train-00000-of-00002": table[:4], "test-00000-of-00001": table[10:]}
    for name, shard in {**shards, "train-00001-of-00002": table[4:10]}.items():
        parquet.write_table(shard, path := root / "cifar10" / f"{name}.parquet")
    return path


@pytest.mark.parametrize("write", [write_tarball, write_parquet])
class TestCifar:
    def test_pixels_and_order(self, cifar, tmp_path, write):
        write(tmp_path, *cifar)
        data = load("cifar10", data_dir=tmp_path)
        np.testing.assert_array_equal(data.items, cifar[0], strict=True)
        np.testing.assert_array_equal(data.classes, cifar[1])
        assert data.train_size == 10

    def test_rows_may_come_in_another_order(self, cifar, tmp_path, write):
        order = [*range(9, -1, -1), 10, 11]
        write(tmp_path, cifar[0][order], cifar[1][order])
        np.testing.assert_array_equal(load("cifar10", data_dir=tmp_path).items, cifar[0][order])

    def test_a_truncated_file_is_named(self, cifar, tmp_path, write):
        path = write(tmp_path, *cifar)
        path.write_bytes(path.read_bytes()[:-5000])
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            load("cifar10", data_dir=tmp_path)

    def test_other_classes_are_refused(self, cifar, tmp_path, write):
        path = write(tmp_path, cifar[0], np.roll(cifar[1], 1))
        with pytest.raises(InputError, match=f"{path.name} is not CIFAR-10's"):
            load("cifar10", data_dir=tmp_path)


def test_cifars_python_version_is_refused(cifar, tmp_path):
    write_tarball(tmp_path, *cifar, suffix="")
    with pytest.raises(InputError, match=r"no data_batch_1\.bin"):
        load("cifar10", data_dir=tmp_path)


def test_a_missing_shard_is_named(cifar, tmp_path):
    write_parquet(tmp_path, *cifar).unlink()
    with pytest.raises(InputError, match=r"train-00001-of-00002\.parquet is missing"):
        load("cifar10", data_dir=tmp_path)


@pytest.mark.parametrize("content", [None, "<html>", "1,2\n3,4\n"])
def test_bad_votes_say_where_to_get_them(tmp_path, content):
    if content:
        (tmp_path / "fashion_h").mkdir()
        (tmp_path / "fashion_h" / "fmh_counts.csv").write_text(content)
    with pytest.raises(InputError, match=r"fmh_counts\.csv.*github\.com/takashiishida"):
        load_fashion_votes(data_dir=tmp_path)


def test_votes_need_a_data_dir():
    with pytest.raises(InputError, match="--data-dir"):
        load_fashion_votes()
