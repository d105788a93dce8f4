import io
import socket
import struct
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    frames,
    limits,
    pictures,
    read_items,
    read_pairs,
    stream_items,
)

NOISE = np.random.default_rng(0).integers(256, size=(5, 12, 20, 3), dtype=np.uint8)


def encoded(picture, kind="png", **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def pixels_of(items):
    (name,) = pictures.picture_columns(items.features)
    column = items.features[name]
    return np.stack([pictures.open_picture(column, i) for i in range(len(column))])


def opened(content):
    return np.asarray(
        pictures.open_picture(frames.of_caller(pd.DataFrame({"p": [content]}))["p"], 0)
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pics/more").mkdir(parents=True)
    names = [" 0.png", "1.PNG", "2.tif", "more/3.webp", "more/e\u0301.png"]
    for name, values in zip(names, NOISE, strict=True):
        Image.fromarray(values).save(tmp_path / "pics" / name, lossless=True)
    return tmp_path / "pics"


def test_a_folder_gives_its_pictures_and_one_notice(folder):
    for other in ("notes.txt", "._1.png", "more/clip.gif"):
        (folder / other).write_text("no picture")
    items = read_items(folder)
    assert items.ids.tolist() == ["0.png", "1.PNG", "2.tif", "more/3.webp", "more/é.png"]
    np.testing.assert_array_equal(pixels_of(items), NOISE)
    (notice,) = items.notices
    assert all(name in notice for name in ("notes.txt", "._1.png", "clip.gif"))


def test_a_folder_without_pictures_is_refused(tmp_path):
    (tmp_path / "items.csv").write_text("id\n1\n")
    with pytest.raises(InputError, match=r"no JPEG.*items\.csv"):
        read_items(tmp_path)


@pytest.mark.parametrize("header", ["id", "photo"])
def test_paths_count_from_their_table(folder, header):
    (folder / "more/t.csv").write_text(f"{header}\n../1.PNG\n{folder / '2.tif'}\n3.webp\n")
    np.testing.assert_array_equal(pixels_of(read_items(folder / "more/t.csv")), NOISE[1:4])


def test_each_file_of_pairs_has_its_own_folder(folder):
    (folder / "ann.csv").write_text("item_a,item_b,diff\n1.PNG,2.tif,1\n")
    (folder / "more/bo.csv").write_text("item_a,item_b,diff\n3.webp,../2.tif,1\n")
    items, judgments, _ = read_pairs([folder / "ann.csv", folder / "more/bo.csv"])
    np.testing.assert_array_equal(pixels_of(items)[judgments.rows], NOISE[[[1, 2], [3, 2]]])


@pytest.mark.parametrize("cell", [lambda b: b, lambda b: {"bytes": b, "path": "elsewhere.png"}])
def test_parquet_holds_pictures_as_bytes(tmp_path, cell):
    cells = [cell(encoded(Image.fromarray(values))) for values in NOISE]
    pq.write_table(pa.table({"img": cells, "x": range(5)}), tmp_path / "t.parquet", 2)
    np.testing.assert_array_equal(pixels_of(read_items(tmp_path / "t.parquet")), NOISE)


def test_chosen_and_rejected_may_be_the_pictures_themselves(tmp_path):
    cells = [encoded(Image.fromarray(values)) for values in NOISE]
    pq.write_table(pa.table({"rejected": cells[:2], "chosen": cells[3:]}), tmp_path / "t.parquet")
    items, judgments, _ = read_pairs(tmp_path / "t.parquet")
    np.testing.assert_array_equal(pixels_of(items)[judgments.rows], NOISE[[[0, 3], [1, 4]]])


@pytest.mark.parametrize(
    "array",
    [NOISE, NOISE / 255, NOISE.astype(int), NOISE * np.uint16(257), np.moveaxis(NOISE, 3, 1)],
)
def test_npy_of_four_axes_holds_pictures(tmp_path, array):
    np.save(tmp_path / "t.npy", array)
    for items in (read_items(tmp_path / "t.npy"), *stream_items(tmp_path / "t.npy")):
        assert items.ids.tolist() == list("01234")
        np.testing.assert_array_equal(pixels_of(items), NOISE)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(NOISE - 1.5, "values from -1.5"), (NOISE * np.nan, "nan"), (NOISE[..., :2], "channels")],
)
def test_npy_that_is_not_pictures_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "t.npy", array)
    with pytest.raises(InputError, match=rf"t\.npy.*{cause}"):
        read_items(tmp_path / "t.npy")


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("L", 90, "jpeg", (90, 90, 90)),
        ("1", 1, "png", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "jpeg", (0, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "tiff", (255, 0, 0)),
        ("I;16", 100 * 257, "png", (100, 100, 100)),
        ("I;16B", 100 * 257, "tiff", (100, 100, 100)),
        ("F", 0.2, "tiff", (51, 51, 51)),
        ("RGBA", (0, 0, 0, 0), "webp", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "png", (255, 127, 127)),
        ("LA", (0, 0), "png", (255, 255, 255)),
    ],
)
def test_every_mode_becomes_rgb(mode, colour, kind, expected):
    pixels = opened(encoded(Image.new(mode, (9, 7), colour), kind))
    np.testing.assert_allclose(pixels, np.broadcast_to(expected, (7, 9, 3)), atol=2)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_exif_turns_a_picture_upright(kind):
    upright = np.zeros((32, 16, 3), np.uint8)
    upright[:16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    stored = encoded(Image.fromarray(np.rot90(upright)), kind, exif=exif, lossless=True)
    np.testing.assert_allclose(opened(stored), upright, atol=8)


def claiming(side):
    """Returns a PNG whose header claims this size."""
    content = encoded(Image.new("1", (1, 1)))
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "is damaged"),
        (encoded(Image.fromarray(NOISE[0]))[:300], ".*cut short"),
        (encoded(Image.fromarray(NOISE[0]), "jpeg")[:-40], ".*cut short"),
        (encoded(Image.fromarray(NOISE[0]), "gif"), ".*JPEG"),
        (claiming(12_000), f".*{limits.PICTURE_PIXELS.most:,} pixels"),
        (claiming(50_000), f".*{limits.PICTURE_PIXELS.most:,} pixels"),
    ],
    ids=range(7),
)
def test_a_bad_picture_is_named_with_its_row(folder, content, cause):
    if content is not None:
        (folder / "bad.png").write_bytes(content)
    (folder / "t.csv").write_text("photo\n1.PNG\nbad.png\n")
    with pytest.raises(InputError, match=rf"t\.csv, row 3, column 'photo': '.*bad\.png' {cause}"):
        pictures.check(read_items(folder / "t.csv").features["photo"])


def test_urls_are_never_fetched(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        (folder / "t.csv").write_text(f"photo\n1.PNG\n{address}\n")
        with pytest.raises(InputError, match=f"row 3, column 'photo': '{address}'.* URL"):
            pictures.check(read_items(folder / "t.csv").features["photo"])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_iphone_s_heic_is_read_upright(tmp_path):
    photo = Image.new("RGB", (64, 32), "red")
    photo.paste("blue", (32, 0, 64, 32))
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise.
    photo.save(tmp_path / "IMG_1.HEIC", exif=exif.tobytes())
    read = pictures.open_picture(read_items(tmp_path).features["picture"], 0)
    assert read.size == (32, 64) and read.getpixel((16, 8))[0] > 200 < read.getpixel((16, 56))[2]
