import io
import struct
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from fleetlens_models.pictures import PictureError, decode_photo, find_pictures, read_picture

pillow_heif.register_heif_opener()

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]
# For each value of the orientation tag, how a camera stores an upright scene.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def corners():
    return Image.fromarray(
        np.uint8([[[0] * 3, [80] * 3], [[160] * 3, [240] * 3]]).repeat(32, 0).repeat(48, 1)
    )


def display_p3():
    """The sRGB profile, with Display P3's primaries written over its own."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * part) for part in xyz))
    return bytes(profile)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_turned_upright(kind):
    for orientation, turn in STORED.items():
        tags = Image.Exif()
        tags[Base.Orientation] = orientation
        picture = decode_photo(saved(corners().transpose(turn), kind, exif=tags.tobytes()), "x").picture
        assert np.abs(picture - np.asarray(corners(), float)).mean() < 3, orientation


@pytest.mark.parametrize("kind", FORMATS)
def test_a_colour_profile_is_applied(kind):
    content = saved(Image.new("RGB", (64, 64), (223, 163, 61)), kind, icc_profile=display_p3(), quality=95)
    assert decode_photo(content, "x").picture[32, 32].tolist() == pytest.approx((20, 160, 234), abs=8)


def test_colours_named_by_code_are_converted_too():
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    content = saved(Image.new("RGB", (64, 64), (223, 163, 61)), "HEIF", **codes)
    assert decode_photo(content, "x").picture[32, 32].tolist() == pytest.approx((20, 160, 234), abs=8)


def test_a_damaged_profile_is_passed_over():
    content = saved(Image.new("RGB", (8, 8), (1, 2, 3)), "PNG", icc_profile=b"junk")
    assert decode_photo(content, "x").picture[0, 0].tolist() == [3, 2, 1]


@pytest.mark.parametrize("kind", FORMATS[1:])
def test_what_lies_under_transparent_pixels_is_not_seen(kind):
    content = saved(Image.new("RGBA", (64, 64), (0, 200, 0, 0)), kind, exact=True)
    assert (decode_photo(content, "x").picture == 128).all()


@pytest.mark.parametrize(
    ("mode", "colour", "kind"),
    [
        ("I;16", 200 * 257, "PNG"),
        ("L", 200, "JPEG"),
        ("CMYK", (55, 55, 55, 0), "JPEG"),
        ("P", (200,) * 3, "BMP"),
    ],
)
def test_other_depths_and_channels_keep_their_shade(mode, colour, kind):
    picture = decode_photo(saved(Image.new(mode, (16, 16), colour), kind), "x").picture
    assert picture[8, 8].tolist() == pytest.approx([200] * 3, abs=2)


@pytest.mark.parametrize("kind", FORMATS)
def test_any_format_is_shrunk_to_enough_and_is_refused_when_cut_short(kind):
    content = saved(corners(), kind)
    assert decode_photo(content, "x", enough=30).picture.shape == (32, 48, 3)
    with pytest.raises(PictureError, match="half: not a whole"):
        decode_photo(content[: len(content) * 9 // 10], "half")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_vast_picture_is_refused_by_its_header():
    content = bytearray(saved(corners(), "BMP"))
    for side in (12_000, 40_000):
        struct.pack_into("<2i", content, 18, side, side)
        with pytest.raises(PictureError, match="120 megapixels"):
            decode_photo(bytes(content), "x")


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
@pytest.mark.parametrize(
    ("stamp", "offset", "expected"),
    [
        ("2026:03:04 05:06:07", "+08:00", datetime.fromisoformat("2026-03-04T05:06:07+08:00")),
        ("2026:03:04 05:06:07", "   :  ", datetime(2026, 3, 4, 5, 6, 7)),
        ("0000:00:00 00:00:00", "", None),
    ],
)
def test_the_time_of_taking_is_read(kind, stamp, offset, expected):
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.DateTimeOriginal: stamp, Base.OffsetTimeOriginal: offset}
    assert decode_photo(saved(corners(), kind, exif=tags.tobytes()), "x").taken_at == expected


def test_a_folder_s_heif_photos_are_found_and_read(tmp_path):
    for name in ("a.HEIC", "b.heif"):
        (tmp_path / name).write_bytes(saved(corners(), "HEIF"))
    assert [read_picture(path).shape for path in find_pictures([tmp_path])] == [(64, 96, 3)] * 2
