"""Parsing of input tables and directories."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mswohhf.core.analysis import Failure
from mswohhf.core.errors import InputError
from mswohhf.media.inputs import gather, read_table_items
from mswohhf.media.items import parse_table_items


def write_and_read_table(tmp_path, content, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    return read_table_items(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('id,text,label\n007,"A café, not bad",1.5\nNA,None,-2\n', "utf-8"),
        ("ID;Text;Label\r\n007;A café, not bad;1,5\r\n;;\r\nNA;None;-2,0\r\n", "utf-8-sig"),
        ('My set,,\n\nid, text ,label\n007, "A café, not bad",+1.5\n\nNA,None,-2', "cp1252"),
        ("label\tid\ttext\n1.5\t007\tA café, not bad\n\u22122\tNA\tNone\n", "utf-16"),
    ],
)
def test_encodings_and_delimiters_parse_to_same_rows(tmp_path, content, encoding):
    rows = [
        (item.id, item.text, item.label)
        for item in write_and_read_table(tmp_path, content, encoding)
    ]

    assert rows == [("007", "A café, not bad", 1.5), ("NA", "None", -2.0)]


@given(
    st.text(st.characters(categories=["L", "Sm", "So"]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
@example("The café was awful", "utf-8")
def test_valid_utf8_is_decoded_as_utf8(text, encoding):
    content = f'text,label\n"{text}",\u22121.8\n'.encode(encoding)

    (item,) = parse_table_items("t.csv", content, lambda _: None)

    assert (item.text, item.label) == (text, -1.8)


@pytest.mark.parametrize("column", ["text", "id", "reference"])
def test_overlong_cell_fails_only_its_row(tmp_path, column):
    cells = {"text": "so", "id": "b", "reference": "so"} | {column: '"' + "so,\n" * 60_000 + '"'}

    before, failure, after = write_and_read_table(
        tmp_path, f"text,id,reference\nyes,a,\n{','.join(cells.values())}\nno,c,"
    )

    assert failure.error.startswith(f"Row 3 of t.csv: its {column} has ")
    assert "over the limit of 100,000 characters" in failure.error
    assert len(failure.id) < 10
    assert (before.text, after.text) == ("yes", "no")


def test_single_column_allows_unquoted_commas(tmp_path):
    items = write_and_read_table(tmp_path, 'text\nGood, but long\n"Bad, and short"\n')

    assert [(item.id, item.text) for item in items] == [
        ("t.csv:2", "Good, but long"),
        ("t.csv:3", "Bad, and short"),
    ]


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("fine,4,", "label '4'"),
        ("fine,nan,", "label 'nan'"),
        (",1,gone.wav", "no file"),
        (",1,", "neither"),
        ("good, but,1,long", "more cells"),
        ('"open,1,', "stray quotation mark"),
        ('"Up" is fun,1,', "stray quotation mark"),
    ],
)
def test_invalid_row_fails_alone_with_its_row_number(tmp_path, row, expected_message):
    before, failure, after = write_and_read_table(
        tmp_path, f"text,label,file\nyes,1,\n{row}\nno,-1,\n"
    )

    assert "Row 3 " in failure.error
    assert expected_message in failure.error
    assert (before.text, after.text) == ("yes", "no")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "no header"),
        ("sentence,label\nfine,1\n", "no header"),
        ("text,label\n", "no rows"),
        ("text,Text\na,b\n", "more than one"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        write_and_read_table(tmp_path, content)


def test_file_paths_are_relative_to_the_table(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "a.wav").touch()

    (item,) = write_and_read_table(tmp_path, "file\nclips\\a.wav\n")

    assert item.file == tmp_path / "clips" / "a.wav"


def test_directory_yields_sorted_clips_without_hidden_files(tmp_path):
    for name in ("b.WAV", "a/z.mp4", "._b.wav", "notes.md", "empty/.keep"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    *clips, failure = gather([tmp_path, tmp_path / "empty"])

    assert [item.file.name for item in clips] == ["z.mp4", "b.WAV"]
    assert isinstance(failure, Failure)
