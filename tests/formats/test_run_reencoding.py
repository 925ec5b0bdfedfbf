"""Decoding and re-encoding a stored analysis preserves every field, ladders and effects included.

No documented function re-encodes an analysis, so this test is separate from tests/snapshots/.
"""

from pathlib import Path

import pytest
from raw_storage import decode_analysis, format_content, read_database

from mswohhf.workbench.analysis_bundle import deserialize_analysis, serialize_analysis

TESTS_DIRECTORY = Path(__file__).parents[1]


@pytest.mark.parametrize("file_name", ["snapshots/fixtures/all-fields.run", "formats/1.run"])
def test_reencoding_preserves_every_field(file_name):
    rows = read_database(TESTS_DIRECTORY / file_name)["rows"]["analyses"]
    expected = [decode_analysis(content) for _, content, _ in rows]

    actual = [
        decode_analysis(serialize_analysis(deserialize_analysis(content))) for _, content, _ in rows
    ]

    assert expected
    assert format_content(actual) == format_content(expected)
