"""The facts about each data set: its files, their sums, its classes and where it comes from."""

import string
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple


class File(NamedTuple):
    """A published file. Its size and SHA-256 are taken after gunzip, so any compression passes."""

    name: str
    size: int
    sha256: str


class Remote(NamedTuple):
    """Where to download a file, and the size and sum of the bytes that must arrive."""

    url: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Idx:
    """Images in MNIST's four files: training images and labels, then test images and labels."""

    tfds_name: str
    files: tuple[File, ...]
    remotes: tuple[Remote, ...]
    class_names: tuple[str, ...]
    system_folder: Path | None = None


@dataclass(frozen=True)
class Table:
    """Text with one row to a line. `remotes` has one entry for each of `files`."""

    files: tuple[File, ...]
    remotes: tuple[Remote, ...]
    class_names: tuple[str, ...]
    class_column: Literal[0, -1]


@dataclass(frozen=True)
class Cifar:
    """The original tarball, or Parquet shards. `splits` has each row count and fingerprint."""

    tfds_name: str
    tarball: str
    remotes: tuple[Remote, ...]
    splits: dict[str, tuple[int, int]]
    class_names: tuple[str, ...]


Source = Idx | Table | Cifar

_DIGITS = tuple(string.digits)
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_USPS = "https://hastie.su.domains/ElemStatLearn/datasets"
_IDX_SIZES = {
    "train-images-idx3-ubyte.gz": 47_040_016,
    "train-labels-idx1-ubyte.gz": 60_008,
    "t10k-images-idx3-ubyte.gz": 7_840_016,
    "t10k-labels-idx1-ubyte.gz": 10_008,
}


def _idx_files(*sums: str) -> tuple[File, ...]:
    return tuple(map(File, _IDX_SIZES, _IDX_SIZES.values(), sums))


def _idx_remotes(folder: str, *sizes_and_sums: tuple[int, str]) -> tuple[Remote, ...]:
    files = zip(_IDX_SIZES, sizes_and_sums, strict=True)
    return tuple(Remote(f"{folder}/{name}", size, sha) for name, (size, sha) in files)


def _uci(
    folder: str, class_names: tuple[str, ...], class_column: Literal[0, -1], *files: File
) -> Table:
    remotes = tuple(Remote(f"{_UCI}/{folder}/{name}", size, sha) for name, size, sha in files)
    return Table(files, remotes, class_names, class_column)


# fmt: off
SOURCES: dict[str, Source] = {
    "mnist": Idx(
        "mnist",
        _idx_files(
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
        _idx_remotes(
            "https://storage.googleapis.com/cvdf-datasets/mnist",
            (9_912_422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"),
            (28_881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"),
            (1_648_877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"),
            (4_542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"),
        ),
        _DIGITS,
    ),
    "kmnist": Idx(
        "kmnist",
        _idx_files(
            "7112ba9ec422d98de4885262d4a4dff14cc4fefb81c11ace8bf563a8255df5c3",
            "2a16eeae62da984b8bd24fa32e31d47291f01dac3fe84d5594f304f71e7d374b",
            "76fbd229ce87db80dd281af5e6670de4ad0e42fb30a7bd643972994c47c1f42e",
            "a11dc742be8e781a40a92f53d6a4957e7b7d36df2faa097659131ebfd8fd60c6",
        ),
        _idx_remotes(
            "http://codh.rois.ac.jp/kmnist/dataset/kmnist",
            (18_165_135, "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4"),
            (29_497, "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17"),
            (3_041_136, "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5"),
            (5_120, "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c"),
        ),
        ("o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"),
    ),
    "fashion": Idx(
        "fashion_mnist",
        _idx_files(
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        _idx_remotes(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
            (26_421_880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"),
            (29_515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"),
            (4_422_102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"),
            (5_148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"),
        ),
        ("t-shirt", "trouser", "pullover", "dress", "coat",
         "sandal", "shirt", "sneaker", "bag", "ankle-boot"),
        system_folder=Path("/usr/share/datasets/fashion-mnist"),  # Debian's dataset-fashion-mnist
    ),
    "cifar10": Cifar(
        "cifar10",
        "cifar-10-binary.tar.gz",
        (Remote("https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz", 170_052_171,
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"),),
        {"train": (50_000, 107_255_981_865_454), "test": (10_000, 21_406_119_098_232)},
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    ),
    "optdigits": _uci(
        "optdigits", _DIGITS, -1,
        File("optdigits.tra", 563_639,
             "e1b683cc211604fe8fd8c4417e6a69f31380e0c61d4af22e93cc21e9257ffedd"),
        File("optdigits.tes", 264_712,
             "6ebb3d2fee246a4e99363262ddf8a00a3c41bee6014c373ed9d9216ba7f651b8"),
    ),
    "usps": Table(
        (
            File("zip.train.gz", 14_512_253,
                 "abc9f5c75b997cabe66b5d01727d5a681c69298e1641a8d37b55433a52129dc0"),
            File("zip.test.gz", 2_029_542,
                 "6bde17b4f1cd68e0630cd2751d6495b5795d9165ab2dc4a0be8b7002b732f4cc"),
        ),
        (
            Remote(f"{_USPS}/zip.train.gz", 1_829_071,
                   "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16"),
            Remote(f"{_USPS}/zip.test.gz", 439_208,
                   "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f"),
        ),
        _DIGITS, 0,
    ),
    "pendigits": _uci(
        "pendigits", _DIGITS, -1,
        File("pendigits.tra", 502_098,
             "e2b9eb9f0d0467e2b64a4816a3420edf2b8043447576f4b84337aba44a9f97d3"),
        File("pendigits.tes", 234_366,
             "8bd03229c5c5291fefe43e45465dd948d2645bf23328b9d993e0b777666b2015"),
    ),
    "letter": _uci(
        "letter-recognition", tuple(string.ascii_uppercase), 0,
        File("letter-recognition.data", 712_565,
             "2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2"),
    ),
    "cnae9": _uci(
        "00233", _DIGITS[1:], 0,
        File("CNAE-9.data", 1_851_120,
             "fec557bade36db8d35b29596d73eab7fd88c26f75f0ba07ee69636614c5d6055"),
    ),
}
# fmt: on

NAMES: tuple[str, ...] = ("digits", *SOURCES, "gaussians")
