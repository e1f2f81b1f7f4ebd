import struct
import subprocess

import pytest

from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.video import VideoError, count_video
from support.programs import program
from support.videos import write_belt_video

TO_HLG = (
    "format=gbrp,zscale=tin=iec61966-2-1:pin=bt709:min=gbr:rin=pc"
    ":t=arib-std-b67:p=bt2020:m=bt2020nc:r=tv:npl=203,format=yuv420p10le"
)


def ffmpeg(source, out, options="", before=""):
    command = [program("ffmpeg"), "-v", "error", *before.split(), "-i", source, *options.split(), out]
    subprocess.run(command, check=True)
    return out


def grades(video):
    return [fruit.answer.label for fruit in count_video(video, MangoGrader())]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Its index comes first and it has one key frame, as a phone's short video may."""
    folder = tmp_path_factory.mktemp("video")
    write_belt_video(folder / "belt.mp4", seconds=5, rate=10)
    return ffmpeg(folder / "belt.mp4", folder / "whole.mp4", "-preset ultrafast -movflags faststart")


def test_a_video_whose_start_is_trimmed_is_counted_from_there_and_is_not_damaged(whole, tmp_path):
    trimmed = grades(ffmpeg(whole, tmp_path / "trimmed.mp4", "-c copy", before="-ss 3"))
    assert 0 < len(trimmed) < len(grades(whole))


def test_a_video_whose_end_is_hidden_by_its_edit_list_is_not_damaged(whole, tmp_path):
    content = bytearray(whole.read_bytes())
    struct.pack_into(">I", content, content.index(b"elst") + 12, 2000)  # milliseconds to play
    (tmp_path / "trimmed.mp4").write_bytes(content)
    assert 0 < len(grades(tmp_path / "trimmed.mp4")) < len(grades(whole))


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_a_video_that_is_really_cut_short_is_damaged(whole, tmp_path, ending):
    content = ffmpeg(whole, tmp_path / f"copy.{ending}", "-c copy -movflags faststart").read_bytes()
    (cut := tmp_path / f"cut.{ending}").write_bytes(content[: len(content) // 2])
    with pytest.raises(VideoError, match=r"damaged: the count covers only its first .* of 5\.0 s"):
        grades(cut)


def test_an_hdr_video_is_converted_and_says_so(whole, tmp_path, capsys):
    plain = grades(whole)
    assert "HDR" not in capsys.readouterr().err
    tags = "-colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67"
    converted = grades(ffmpeg(whole, tmp_path / "hlg.mp4", f"-vf {TO_HLG} {tags} -preset ultrafast"))
    assert "This video is HDR" in capsys.readouterr().err
    assert sum(one != other for one, other in zip(plain, converted, strict=True)) <= 1
