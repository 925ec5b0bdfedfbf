"""Workbooks, zips, upload bundles, and the time ranges in table rows."""

import datetime
import gc
import math
import zipfile

import openpyxl
import pytest

from mswohhf import Failure, gather
from mswohhf.core.errors import InputError
from mswohhf.media.upload_bundle import UploadBundle


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_workbook_and_csv_give_same_items(tmp_path):
    (tmp_path / "a.wav").touch()
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    header = ["ID", "Transcript", "file", "label", "start", "end", "Age", "age"]
    for row in (
        ["My study"],
        header,
        [7, "so, so", "a.wav", -1.2, datetime.time(0, 1, 5), None, 30.0, "x"],
    ):
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text(
        f"My study\n{';'.join(header)}\n7;so, so;a.wav;-1,2;1:05;;30;x\n"
    )

    for item in gather([tmp_path / "t.xlsx", tmp_path / "t.csv"]):
        assert (item.id, item.text, item.label, item.span) == ("7", "so, so", -1.2, (65, math.inf))
        assert item.columns == {"Age": "30", "age 8": "x"}


@pytest.mark.parametrize(
    ("times", "expected_message"),
    [("2,1", "not after"), ("soon,3", "'soon' is not a time"), ("-1,3", "not a time")],
)
def test_invalid_time_range_fails_only_its_row(tmp_path, times, expected_message):
    (tmp_path / "a.wav").touch()
    (tmp_path / "t.csv").write_text(f"file,start,end\na.wav,{times}\na.wav,1,2\n")

    failure, item = gather([tmp_path / "t.csv"])

    assert expected_message in failure.error
    assert (item.id, item.span) == ("a.wav#t=1,2", (1, 2))


def test_zip_resolves_clips_inside_temporary_directory(tmp_path):
    files = {"s/t.csv": "file\na/1.wav\nb/1.wav\nc/1.wav\n../../out.wav\n", "s/README.txt": "Hello"}
    files |= {"s/a/1.wav": "A", "s/b/1.wav": "B", "../out.wav": "C", "__MACOSX/s/._t.csv": "junk"}

    first, second, missing, traversing = gather([write_zip(tmp_path / "z.zip", files)])

    assert [item.file.read_text() for item in (first, second, traversing)] == ["A", "B", "C"]
    assert "no file c/1.wav" in missing.error
    directory = first.file.parent
    assert traversing.file.parent == directory
    del first, second, traversing
    gc.collect()
    assert not directory.exists()


def test_uploaded_clip_matches_only_unambiguous_references():
    bundle = UploadBundle()
    bundle.add_file("t.csv", b"file\na/1.mp4\nb/1.mp4\nclips\\2.mp4\nclips/2.mp4\n")
    for name in ("1.mp4", "2.mp4"):
        bundle.add_file(name, name.encode())

    first, second, *matched_items = bundle.build_items()

    assert all(
        isinstance(result, Failure) and "ambiguous" in result.error for result in (first, second)
    )
    assert [item.file.read_bytes() for item in matched_items] == [b"2.mp4"] * 2
    with pytest.raises(InputError, match="Two different files are named 1"):
        bundle.add_file("1.mp4", b"another")


def test_corrupt_or_oversized_zip_is_rejected(tmp_path, set_limits):
    set_limits(max_unpacked_bytes=10**6, max_zip_files=3)
    oversized, too_many_files = (
        write_zip(tmp_path / "a.zip", {"a.wav": bytes(10**6 + 1)}),
        write_zip(tmp_path / "b.zip", dict.fromkeys("abcd", "")),
    )
    (truncated := tmp_path / "c.zip").write_bytes(oversized.read_bytes()[:500])

    size_failure, count_failure, corruption_failure = gather([oversized, too_many_files, truncated])

    assert "extracts to 1.0 MB, over the limit of 1 MB" in size_failure.error
    assert "has 4 files, over the limit of 3" in count_failure.error
    assert "is damaged" in corruption_failure.error
