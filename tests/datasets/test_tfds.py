import io
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets import load
from confdiff_jax.papers.datasets.catalogue import SOURCES

IMAGES = np.random.default_rng(0).integers(256, size=(6, 4, 5, 3), dtype=np.uint8)
LABEL = tfds.features.ClassLabel(names=["cat", "dog"])


class ToyVectors(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"x": tfds.features.Tensor(shape=(2,), dtype=np.int64), "y": LABEL}
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        return ((row, {"x": [row, -row], "y": row % 2}) for row in range(3))


@pytest.fixture(autouse=True)
def _no_buckets(monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


def png(image):
    """Encodes an image, which TFDS cannot do without TensorFlow."""
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return io.BytesIO(buffer.getvalue())


def prepare(root, features=None, **splits):
    """Writes a data set called `pets` whose code TFDS cannot find afterwards."""
    features = features or {"image": tfds.features.Image(), "label": LABEL}
    with tfds.core.registered.skip_registration():

        class Pets(ToyVectors):
            def _info(self):
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=tfds.features.FeaturesDict(features),
                    disable_shuffling=True,
                )

            def _split_generators(self, dl_manager):
                return {
                    split: enumerate(dict(zip(features, row, strict=True)) for row in rows)
                    for split, rows in splits.items()
                }

    builder = Pets(data_dir=root, file_format="array_record")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return root / "pets" / "1.0.0"


def test_prepared_images_load_and_withheld_labels_are_passed_over(tmp_path):
    rows = list(zip(map(png, IMAGES), [0, 1, 1, 0, -1, 1], strict=True))
    prepare(tmp_path, train=rows[:4], test=rows[4:5], validation=rows[5:])
    for _ in range(2):
        data = load("tfds:pets", data_dir=tmp_path)
        np.testing.assert_array_equal(data.items, IMAGES[[0, 1, 2, 3, 5]], strict=True)
        assert data.classes.tolist() == [0, 1, 1, 0, 1]
        assert (data.name, data.class_names, data.train_size) == ("tfds:pets", ("cat", "dog"), 4)


def test_tfds_prepares_what_it_can_without_tensorflow(capsys):
    data = load("tfds:toy_vectors")
    expected = np.array([[0, 0], [1, -1], [2, -2]], np.float32)
    np.testing.assert_array_equal(data.items, expected, strict=True)
    assert (data.classes.tolist(), data.train_size) == ([0, 1, 0], None)
    assert not capsys.readouterr().out


def test_a_mirror_is_not_passed_over_for_the_original_host(offline):
    with pytest.raises(InputError, match="--mirror"):
        load("tfds:toy_vectors", mirror=offline)
    load("tfds:toy_vectors")
    assert len(load("tfds:toy_vectors", mirror=offline).items) == 3  # Nothing is left to fetch.


def test_a_builder_that_needs_tensorflow_says_how_to_prepare_it(monkeypatch):
    def needs_tensorflow(self):
        raise ModuleNotFoundError("No module named 'tensorflow'")

    monkeypatch.setattr(ToyVectors, "_generate_examples", needs_tensorflow)
    with pytest.raises(InputError, match=r"'tensorflow'.*tfds build toy_vectors"):
        load("tfds:toy_vectors")


@pytest.mark.parametrize("name", ["tfds:pets", "tfds:toy_vectors"], ids=["prepared", "unprepared"])
def test_a_missing_reader_is_explained_before_preparing(tmp_path, cache_dir, monkeypatch, name):
    prepare(tmp_path, train=[(png(IMAGES[0]), 0)])
    monkeypatch.setitem(sys.modules, "array_record.python.array_record_module", None)
    with pytest.raises(InputError, match=f"^{name} needs the array-record package.*Linux"):
        load(name, data_dir=tmp_path)
    assert not (cache_dir / "tfds").exists()


def test_images_of_several_sizes_are_refused(tmp_path):
    prepare(tmp_path / "tensorflow_datasets", train=[(png(IMAGES[0]), 0), (png(IMAGES[1, :2]), 1)])
    with pytest.raises(InputError, match="differ in size"):
        load("tfds:pets")


def test_text_is_refused(tmp_path):
    prepare(tmp_path, {"text": tfds.features.Text(), "label": LABEL}, train=[("woof", 1)])
    with pytest.raises(InputError, match=r"one 8-bit image or numeric tensor.*'text'"):
        load("tfds:pets", data_dir=tmp_path)


@pytest.mark.parametrize("pattern", ["*.array_record*", "features.json"])
def test_a_damaged_data_set_is_named(tmp_path, pattern):
    [path] = prepare(tmp_path, train=[(png(IMAGES[0]), 0)]).glob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"pets.* is damaged"):
        load("tfds:pets", data_dir=tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tfds:", "not of the form"),
        ("tfds:a b", "not of the form"),
        ("tfds:nope", "TFDS knows no"),
        ("tfds:fashion_mnist", "Use 'fashion'"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        load(name)


@pytest.mark.parametrize("name", ["mnist", "kmnist", "fashion", "cifar10"])
def test_our_addresses_sizes_and_sums_are_those_that_tfds_registered(name):
    registered = tfds.builder_cls(SOURCES[name].tfds_name).url_infos
    expected = {(url, int(file.size), file.checksum) for url, file in registered.items()}
    assert set(SOURCES[name].remotes) == expected


def test_without_tfds_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(InputError, match=r"\.\[tfds\]"):
        load("tfds:pets")
