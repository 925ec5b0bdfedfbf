"""The language filter: only English speech is scored."""

import numpy as np
import pytest
from clips import synthesize_speech, write_clip
from speech_checks import SPEECH_REFERENCE, normalize_transcript

from mswohhf.core.errors import InputError
from mswohhf.media.clip import read_clip
from mswohhf.ui.examples import get_examples


@pytest.mark.parametrize("asr", ["whisper", "wav2vec2"])
@pytest.mark.parametrize("frequency_hz", [150, 210])
def test_a_tone_with_vibrato_is_rejected_as_non_speech(analyzer, tmp_path, frequency_hz, asr):
    time = np.arange(8 * 16_000) / 16_000
    phase = 2 * np.pi * frequency_hz * time + 8 * np.sin(2 * np.pi * 5.5 * time)
    tone = sum(
        amplitude * np.sin(harmonic * phase)
        for harmonic, amplitude in enumerate((1, 0.6, 0.4, 0.3), 1)
    )
    path = write_clip(
        tmp_path / "a.wav", 0.2 * tone * (0.55 + 0.45 * np.sin(2 * np.pi * 2.5 * time))
    )

    with pytest.raises(InputError, match="No speech"):
        analyzer.analyze(path, asr=asr)


SPANISH = "La película fue maravillosa, me encantó cada minuto"
GERMAN = "Der Film war einfach furchtbar und ich habe jede Minute gehasst"


@pytest.mark.parametrize(
    ("text", "voice", "asr", "language"),
    [(SPANISH, "es", "whisper", "Spanish"), (GERMAN, "de", "wav2vec2", "German")],
)
def test_speech_in_another_language_is_rejected(analyzer, tmp_path, text, voice, asr, language):
    with pytest.raises(InputError, match=f"seems to be in {language}. Only English"):
        analyzer.analyze(synthesize_speech(tmp_path / "a.wav", text, voice), asr=asr)


def test_a_foreign_utterance_in_an_english_clip_is_omitted_with_a_note(
    analyzer, speech_waveform, tmp_path
):
    german = read_clip(synthesize_speech(tmp_path / "de.wav", GERMAN, "de")).waveform
    pause = np.zeros(48_000)

    analysis = analyzer.analyze(
        write_clip(
            tmp_path / "a.wav", np.r_[speech_waveform, pause, german, pause, speech_waveform]
        )
    )

    assert normalize_transcript(analysis) == f"{SPEECH_REFERENCE} {SPEECH_REFERENCE}"
    assert "seems to be in German, and was left out" in analysis.notes[0]


def test_the_noisy_examples_are_accepted_as_english(analyzer):
    assert all(
        analyzer.analyze(example.path, asr="wav2vec2").notes == () for example in get_examples()[1:]
    )
