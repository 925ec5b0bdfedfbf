"""`assets/examples.run` is up to date with the bundled clips and the default checkpoint."""

import numpy as np
import pytest
from rapidfuzz.fuzz import ratio
from rounding import PROBABILITY_TOLERANCE, SCORE_TOLERANCE

from mswohhf import Revision
from mswohhf.core.paths import compute_sha256
from mswohhf.ui.examples import get_contrast_examples, get_examples, load_examples_run
from mswohhf.workbench.run_builder import compute_checkpoint_hash

EXAMPLES = [*get_examples(), *get_contrast_examples()]


def test_run_hashes_match_the_checkpoint_and_clips(analyzer):
    run = load_examples_run()

    assert run.settings.checkpoint_sha256 == compute_checkpoint_hash(analyzer.checkpoint)
    assert {record.id: (record.sha256, record.reference) for record in run.records} == {
        example.file: (compute_sha256(example.path), example.reference) for example in EXAMPLES
    }


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)
def test_stored_analysis_matches_a_new_one(analyzer, example, request):
    """The tolerances allow for another CPU's int8 rounding, which can change a noisy transcript."""
    if example.smile_curve:
        request.getfixturevalue("corpus")  # It has the face model.
    run = load_examples_run().of(example.asr)
    expected = run.load_bundle(run.get_record(example.file)).analysis

    actual = analyzer.analyze(example.path, asr=example.asr)

    assert actual.modalities == expected.modalities
    assert [edit.words for edit in actual.list_corrections()] == [
        edit.words for edit in expected.list_corrections()
    ]
    assert ratio(actual.transcript, expected.transcript) > (80 if example.snr_db else 95)
    expected_internals = expected.segments[0].internals
    if actual.segments[0].internals.words != expected_internals.words:
        # Scores are comparable only for the same words.
        actual = analyzer.revise(actual, Revision(texts={0: expected.corrected_transcript}))
    actual_internals = actual.segments[0].internals
    assert actual_internals.words == expected_internals.words
    assert actual.score == pytest.approx(expected.score, abs=SCORE_TOLERANCE)
    np.testing.assert_allclose(
        actual_internals.feature_weights.mean(1),
        expected_internals.feature_weights.mean(1),
        atol=PROBABILITY_TOLERANCE,
    )
