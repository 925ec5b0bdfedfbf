"""The whole pipeline, with the real models."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clips import write_clip

from mswohhf.core.analysis import Analysis, Failure
from mswohhf.core.errors import InputError
from mswohhf.core.text import normalize_text
from mswohhf.datasets.mosi import load_mosi
from mswohhf.features.face import FaceFeatureExtractor
from mswohhf.media.clip import read_clip
from mswohhf.media.degradation import Degradation
from mswohhf.media.items import Item
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.runtime.downloads import DataFile
from mswohhf.runtime.lazy import Lazy

REFERENCE = "I really enjoyed this film, and the ending was wonderful."


def test_a_clip_gives_word_times_and_a_score(speech_analysis):
    (segment,) = speech_analysis.segments
    times = [time for word in segment.words for time in (word.start, word.end)]

    assert normalize_text(speech_analysis.transcript) == normalize_text(REFERENCE)
    assert times == sorted(times)
    assert 0.1 < times[0] < 0.6 < 3.2 < times[-1] < 4.1
    assert (speech_analysis.modalities, speech_analysis.notes) == (("text", "audio"), ())
    assert speech_analysis.score > 1.5


def test_a_video_is_scored_from_all_three_modalities(analyzer, mosi_video_path):
    analysis = analyzer.analyze(mosi_video_path)

    assert "really good" in analysis.transcript
    assert analysis.modalities == ("text", "audio", "video")
    assert analysis.score > 1


def test_the_face_features_follow_an_increasing_smile(analyzer, corpus, video_path):
    video_frames = analyzer.analyze(video_path).segments[0].source.video
    mouth_smile_left = video_frames.values[:, 44]

    assert np.corrcoef(video_frames.times, mouth_smile_left)[0, 1] > 0.5


def test_audio_features_do_not_depend_on_the_source_of_the_text(
    analyzer, speech_file, speech_analysis
):
    expected = speech_analysis.segments[0].source.audio.values

    for options in ({"asr": "wav2vec2"}, {"text": "so bad"}):
        segment = analyzer.analyze(speech_file, **options).segments[0]
        np.testing.assert_array_equal(segment.source.audio.values, expected)


def test_cached_features_equal_those_of_an_analysis(
    analyzer, mosi_video_path, tmp_path, monkeypatch
):
    # The user's cache may be from a process with another thread count, which rounds differently.
    monkeypatch.setattr("mswohhf.runtime.caching.get_cache_directory", lambda: tmp_path)

    (cached,) = FeatureCache(analyzer.get_extractor()).get_transcribed_segments(
        mosi_video_path, "wav2vec2"
    )
    uncached = analyzer.analyze(mosi_video_path, asr="wav2vec2").segments[0].source

    assert cached.normalized_words == uncached.normalized_words
    np.testing.assert_array_equal(cached.audio.values, uncached.audio.values)
    np.testing.assert_array_equal(cached.video.values, uncached.video.values)


def test_a_given_transcript_replaces_recognition(analyzer, speech_file):
    analysis = analyzer.analyze(
        speech_file, text="I really hated this film, and the ending was awful."
    )

    assert (analysis.recogniser, analysis.modalities) == (None, ("text", "audio"))
    assert analysis.uncorrected_score < -1.5
    assert ("wonderful",) in [edit.words for edit in analysis.list_corrections()], (
        "the audio contradicts the text"
    )


def test_case_punctuation_and_apostrophes_do_not_change_the_score(analyzer):
    styles = ("It isn't my favourite, sadly!", "IT ISNT MY FAVORITE SADLY")

    assert len({analyzer.analyze(text=text).score for text in styles}) == 1


@pytest.mark.parametrize("mswom", ["listening", "paper", "off"])
def test_a_batch_gives_each_item_the_score_it_has_alone(analyzer, mswom):
    texts = ["It was a really good movie.", "...", "I would not go back, the service was so slow."]

    results = list(analyzer.analyze_many([Item(t, text=t) for t in texts], mswom=mswom))

    assert [type(result) for result in results] == [Analysis, Failure, Analysis]
    # The paper's gate is in float32, and the int8 layers after it amplify its rounding error.
    tolerance = 0.05 if mswom == "paper" else 1e-4
    for result in results[::2]:
        assert result.score == pytest.approx(
            analyzer.analyze(text=result.id, mswom=mswom).score, abs=tolerance
        )


def test_threads_can_share_an_analyzer(analyzer, speech_file, speech_analysis):
    with ThreadPoolExecutor(3) as pool:
        scores = [a.score for a in pool.map(analyzer.analyze, [speech_file] * 3)]

    assert scores == pytest.approx([speech_analysis.score] * 3, abs=1e-4)


@pytest.mark.parametrize(
    ("reference", "last_word"),
    [
        ("BUT OTHERWISE I DONT KNOW", "know"),
        ("BUT FOR THIS ONE I JUST DIDNT FEEL LIKE IT", "it"),
        ("BUT IT ALL TURNS OUT GREAT IN THE END", "end"),
    ],
)
def test_muffled_and_fading_speech_is_transcribed(analyzer, corpus, reference, last_word):
    rows = [*load_mosi("train"), *load_mosi("valid")]
    (clip,) = (row.clip for row in rows if row.clip and row.texts["true"] == reference)

    assert normalize_text(analyzer.analyze(clip).transcript)[-1] == last_word


def test_a_given_text_is_aligned_to_the_utterances_of_a_long_clip(
    analyzer, tmp_path, speech_waveform
):
    path = write_clip(tmp_path / "long.wav", np.tile(np.pad(speech_waveform, (0, 48_000)), 3))

    analysis = analyzer.analyze(path, text=" ".join([REFERENCE] * 3))

    assert [segment.text for segment in analysis.segments] == [REFERENCE] * 3
    assert [round(segment.start / 7) for segment in analysis.segments] == [0, 1, 2]


@pytest.mark.parametrize(
    ("waveform", "message"),
    [
        (np.zeros(32_000), "silent"),
        (np.random.default_rng(0).normal(0, 0.1, 32_000), "No speech"),
        (np.sin(np.arange(32_000) / 6), "No speech"),
        (None, "no sound. Type the words"),
    ],
)
def test_no_words_are_hallucinated_without_speech(analyzer, tmp_path, waveform, message):
    pictures = [(0, np.zeros((48, 64, 3), np.uint8))]

    with pytest.raises(InputError, match=message):
        analyzer.analyze(write_clip(tmp_path / "a.mkv", waveform, frames=pictures))


def test_a_video_without_audio_is_scored_from_its_text_and_face(
    analyzer, corpus, video_path, tmp_path
):
    path = write_clip(tmp_path / "a.mp4", frames=list(read_clip(video_path).iter_images(2)))

    analysis = analyzer.analyze(path, text=REFERENCE)

    assert analysis.modalities == ("text", "video")
    assert "no sound" in analysis.notes[0]


def test_a_video_without_a_face_gets_a_note(analyzer, corpus, tmp_path, speech_waveform):
    pictures = [(n / 2, np.zeros((48, 64, 3), np.uint8)) for n in range(8)]

    analysis = analyzer.analyze(write_clip(tmp_path / "a.mkv", speech_waveform, frames=pictures))

    assert analysis.modalities == ("text", "audio")
    assert "No face was found" in analysis.notes[0]


@pytest.mark.parametrize("missing", ["model", "library"])
def test_without_the_face_model_a_video_is_still_scored(
    analyzer, video_path, tmp_path, monkeypatch, missing
):
    monkeypatch.setenv("MSWOHHF_DATA", str(tmp_path))
    monkeypatch.setattr(
        "mswohhf.features.face.FACE_MODEL", DataFile("face.task", "nowhere://", "0")
    )
    monkeypatch.setattr(
        analyzer.get_extractor(), "get_face_extractor", Lazy(lambda: FaceFeatureExtractor(1))
    )
    if missing == "library":
        (tmp_path / "face.task").touch()
        monkeypatch.setitem(sys.modules, "mediapipe", None)

    analysis = analyzer.analyze(video_path)

    assert analysis.modalities == ("text", "audio")
    remedy = f"as {tmp_path / 'face.task'}" if missing == "model" else "apt install libegl1"
    assert remedy in analysis.notes[0]
    assert analysis.is_face_model_missing


def test_the_models_receive_the_degraded_audio(analyzer, speech_file, speech_analysis):
    noisy = analyzer.analyze(
        speech_file, degradation=Degradation(10, telephone=True, reverb_seconds=0.3)
    )
    clean, degraded = (
        analysis.segments[0].source.acoustics for analysis in (speech_analysis, noisy)
    )

    def compute_bass_fraction(audio):
        power = np.abs(np.fft.rfft(audio.waveform)) ** 2
        return power[: len(power) // 40].sum() / power.sum()

    assert compute_bass_fraction(degraded) < compute_bass_fraction(clean) / 10
    assert degraded.ctc_log_probs.max(1).mean() < clean.ctc_log_probs.max(1).mean(), (
        "confidence is lower"
    )


def test_each_utterance_has_the_audio_and_video_frames_of_its_span(
    analyzer, corpus, video_path, speech_waveform, tmp_path
):
    pictures = [
        (t + start, face) for start in (0, 14) for t, face in read_clip(video_path).iter_images(2)
    ]
    waveform = np.r_[speech_waveform, np.zeros(14 * 16_000 - len(speech_waveform)), speech_waveform]
    analysis = analyzer.analyze(write_clip(tmp_path / "a.mkv", waveform, frames=pictures))

    assert [round(segment.start) for segment in analysis.segments] == [0, 14]
    for segment in analysis.segments:
        for times in (segment.internals.audio_times, segment.internals.video_times):
            assert [times[0], times[-1]] == pytest.approx([segment.start, segment.end], abs=0.6)


def test_a_truncated_clip_is_scored_with_a_note(analyzer, speech_file, tmp_path):
    (tmp_path / "a.wav").write_bytes(speech_file.read_bytes()[:64_000])
    analysis = analyzer.analyze(tmp_path / "a.wav")
    assert normalize_text(analysis.transcript)[:3] == ["i", "really", "enjoyed"]
    assert analysis.notes == ("The file is damaged or cut short: only 2.0 s of it could be read.",)
