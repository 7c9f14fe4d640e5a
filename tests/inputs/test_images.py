import numpy as np
import pytest
from PIL import Image

import sparsesweep as ss

GREY = np.add.outer(np.arange(0, 120, 20), np.arange(0, 128, 16)).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["png", "tif", "TIFF"])
@pytest.mark.parametrize("mode", ["L", "P", "LA", "RGB", "RGBA", "I;16"])
def test_one_picture_in_any_form_is_one_matrix(tmp_path, mode, suffix):
    image = Image.fromarray(257 * GREY.astype(np.uint16) if mode == "I;16" else GREY)
    image.convert(mode).save(file := tmp_path / f"picture.{suffix}")
    np.testing.assert_array_equal(ss.load_matrix(file), GREY / 255)


@pytest.mark.parametrize(
    ("pixels", "name", "expected"),
    [
        (np.array([[1, 2**16 - 1]], "<u2"), "deep.png", [1 / (2**16 - 1), 1]),
        (np.array([[1, 2**16 - 1]], ">u2"), "deep.tif", [1 / (2**16 - 1), 1]),
        (np.array([[-0.5, 300]], np.float32), "floats.tif", [-0.5, 300]),
        (np.array([[False, True]]), "bits.png", [0, 1]),
        (255 * np.eye(3, dtype=np.uint8)[None], "colours.png", [0.299, 0.587, 0.114]),
        (np.array([[[9, 0, 77, 0], [0, 0, 0, 51]]], np.uint8), "hidden.png", [1, 0.8]),
    ],
)
def test_depth_colour_and_transparency(tmp_path, pixels, name, expected):
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_allclose(ss.load_matrix(tmp_path / name), [expected])


@pytest.mark.parametrize("name", ["photo.jpg", "scan.tif"])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_photograph_is_turned_upright(tmp_path, mode, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held on its side
    options = {"quality": 100} if name.endswith("jpg") else {}
    Image.fromarray(np.rot90(GREY)).convert(mode).save(tmp_path / name, exif=exif, **options)
    np.testing.assert_allclose(ss.load_matrix(tmp_path / name), GREY / 255, atol=0.01)


def test_stacks_and_damaged_or_huge_images_are_refused(tmp_path, monkeypatch):
    image = Image.fromarray(GREY)
    image.save(tmp_path / "stack.tif", save_all=True, append_images=[image])
    image.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:45])
    (tmp_path / "text.jpg").write_text("1,2\n3,4\n")
    for name, cause in (
        ("stack.tif", "2 images"),
        ("cut.png", "truncated"),
        ("text.jpg", "identify"),
    ):
        with pytest.raises(ValueError, match=f"cannot read .*{name}: .*{cause}"):
            ss.load_matrix(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    with pytest.raises(ValueError, match="too large"):
        ss.load_matrix(tmp_path / "whole.png")
