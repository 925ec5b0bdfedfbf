"""Generates the clips that examples.json and contrasts/list.json list, and calibration.flac.

It requires the `synthetic` extra, soundfile, soxr and praat-parselmouth.

Piper synthesizes the speech, and the face in the videos is drawn. Training uses neither these
voices nor this face.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import parselmouth
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from parselmouth.praat import call
from PIL import Image, ImageDraw, ImageFilter

from mswohhf.core.segment import SAMPLE_RATE, Waveform
from mswohhf.media.clip import Clip
from mswohhf.media.degradation import Degradation
from mswohhf.media.playback import encode_webm
from mswohhf.ui.examples import Example, get_contrast_examples, get_examples

_FRAME_RATE = 15
_PEAK_AMPLITUDE = 0.7
_PADDING_SAMPLES = 4000
_BACKGROUND_COLOR = (206, 214, 228)
_SKIN_COLOR = (226, 178, 146)
_SHADOW_COLOR = (190, 138, 110)
_HAIR_COLOR = (74, 50, 36)
_CENTER_X = 480
_CALIBRATION_SENTENCES = (
    ("Nobody expected the weather to change so quickly, you know.", "john", None),
    ("We just bought a huge yellow sofa, and I love it!", "ljspeech", 15.0),
    ("Oh, why would they think that was a good job?", "kristin", 25.0),
)
"""The text, voice and SNR of each sentence of calibration.flac. The speech models' int8 layers are
calibrated on that clip, so changing it changes the features."""


def synthesize_speech(example: Example) -> Waveform:
    """Synthesize an example's reference, with its voice, pitch contour and noise level."""
    # These must be imported after mswohhf, which disables ONNX Runtime's telemetry.
    import onnxruntime
    from piper_tts import PiperVoice

    file_name = f"en/en_US/{example.tts_voice}/medium/en_US-{example.tts_voice}-medium.onnx"
    model_path = hf_hub_download("rhasspy/piper-voices", file_name)
    config_path = hf_hub_download("rhasspy/piper-voices", f"{file_name}.json")
    onnxruntime.set_seed(0)  # Piper samples its noise inside the ONNX graph.
    voice = PiperVoice.load(model_path, config_path)
    chunks = [chunk.audio_float_array for chunk in voice.synthesize(example.reference)]
    waveform = _PEAK_AMPLITUDE * np.concatenate(chunks)
    waveform = soxr.resample(waveform, voice.config.sample_rate, SAMPLE_RATE)
    waveform = np.pad(waveform, _PADDING_SAMPLES)
    if example.pitch_semitones:
        waveform = replace_pitch_contour(waveform, example.pitch_semitones)
    clip = Clip(example.path, len(waveform) / SAMPLE_RATE, waveform, has_video=False)
    return Degradation(snr_db=example.snr_db).apply(clip).waveform


def interpolate_curve(values: Sequence[float], position: float) -> float:
    """Interpolate evenly spaced `values` at `position`, from 0 at the first to 1 at the last."""
    return float(np.interp(position, np.linspace(0, 1, len(values)), values))


def replace_pitch_contour(waveform: Waveform, semitones: Sequence[float]) -> Waveform:
    """Resynthesize speech with Praat's PSOLA, and raise its gain by 0.5 dB per semitone.

    Args:
        waveform: The speech.
        semitones: Offsets from its median pitch, evenly spaced over its duration.
    """
    sound = parselmouth.Sound(waveform, SAMPLE_RATE)
    median_hz = call(sound.to_pitch(), "Get quantile", 0, 0, 0.5, "Hertz")
    manipulation = call(sound, "To Manipulation", 0.01, 75, 600)
    pitch_tier = call("Create PitchTier", "contour", 0, sound.duration)
    for position in np.linspace(0, 1, 100):
        pitch_hz = median_hz * 2 ** (interpolate_curve(semitones, position) / 12)
        call(pitch_tier, "Add point", position * sound.duration, pitch_hz)
    call([pitch_tier, manipulation], "Replace pitch tier")
    samples = call(manipulation, "Get resynthesis (overlap-add)").values[0]
    sample_semitones = np.interp(
        np.linspace(0, 1, len(samples)), np.linspace(0, 1, len(semitones)), semitones
    )
    samples *= 10 ** (sample_semitones / 40)
    return (_PEAK_AMPLITUDE * samples / np.abs(samples).max()).astype(np.float32)


def draw_face(mouth_opening: float, smile: float, tilt_degrees: float) -> Image.Image:
    """Draw one video frame of 480 by 360 pixels. The coordinates below are at twice that scale.

    Args:
        mouth_opening: From 0 (closed) to 1.
        smile: From -1 (scowl) to 1 (smile).
        tilt_degrees: The counterclockwise rotation about the neck.
    """
    image = Image.new("RGB", (960, 720), _BACKGROUND_COLOR)
    canvas = ImageDraw.Draw(image)
    canvas.ellipse((190, 600, 770, 1000), fill=(91, 71, 199))  # Shoulders.
    canvas.rounded_rectangle((415, 500, 545, 650), 40, fill=_SHADOW_COLOR)  # Neck.
    canvas.ellipse((295, 70, 665, 440), fill=_HAIR_COLOR)
    canvas.ellipse((320, 130, 640, 570), fill=_SKIN_COLOR)
    canvas.chord((315, 95, 645, 330), 180, 360, fill=_HAIR_COLOR)
    for eye_x in (412, 548):
        _draw_eye_and_cheek(canvas, eye_x, smile)
    canvas.polygon([(480, 335), (452, 418), (480, 428), (508, 418)], fill=_SHADOW_COLOR)  # Nose.
    _draw_mouth(canvas, mouth_opening, smile)
    image = image.rotate(tilt_degrees, center=(_CENTER_X, 640), fillcolor=_BACKGROUND_COLOR)
    return image.filter(ImageFilter.GaussianBlur(1.5)).resize((480, 360))


def _draw_eye_and_cheek(canvas: ImageDraw.ImageDraw, x: int, smile: float) -> None:
    canvas.ellipse((x - 34, 304, x + 34, 338), fill="white", outline=_HAIR_COLOR, width=3)
    canvas.ellipse((x - 15, 306, x + 15, 336), fill=(60, 44, 36))
    inward, frown = np.sign(_CENTER_X - x), max(0.0, -smile)
    # A smile raises the lower eyelid, and a frown lowers the upper one.
    canvas.ellipse((x - 44, 339 - 12 * max(0.0, smile), x + 44, 380), fill=_SKIN_COLOR)
    outer_x, inner_x = x - 40 * inward, x + 40 * inward
    canvas.polygon([(outer_x, 298), (inner_x, 298 + 28 * frown), (inner_x, 298)], fill=_SKIN_COLOR)
    eyebrow = [
        (x - 46 * inward, 284 - 10 * frown),
        (x, 274 + 8 * frown),
        (x + 44 * inward, 282 + 26 * frown),
    ]
    canvas.line(eyebrow, fill=_HAIR_COLOR, width=11, joint="curve")
    if smile > 0.3:
        fold = [(_CENTER_X - dx * inward, y) for dx, y in ((36, 415), (78, 440), (96, 472))]
        canvas.line(fold, fill=_SHADOW_COLOR, width=round(7 * smile), joint="curve")


def _draw_mouth(canvas: ImageDraw.ImageDraw, opening: float, smile: float) -> None:
    positions, positive_smile = np.linspace(-1, 1, 21), max(0.0, smile)
    xs = _CENTER_X + positions * (55 + 30 * positive_smile)
    upper_lip = 474 + 24 * smile * (0.4 - positions**2)
    lower_lip = upper_lip + (4 + 22 * opening + 26 * positive_smile) * (1 - positions**2)
    teeth_edge = upper_lip + 22 * positive_smile * (1 - positions**2) ** 0.5

    def build_outline(lower_edge: np.ndarray) -> list[tuple[float, float]]:
        return [*zip(xs, upper_lip, strict=True), *zip(xs[::-1], lower_edge[::-1], strict=True)]

    outline = build_outline(lower_lip)
    canvas.polygon(outline, fill=(84, 30, 34))
    canvas.polygon(build_outline(np.minimum(teeth_edge, lower_lip)), fill="white")
    canvas.line([*outline, outline[0]], fill=(186, 96, 92), width=9, joint="curve")


def write_clip(path: Path, waveform: Waveform, smile_curve: Sequence[float] = ()) -> None:
    """Write an audio file, or for a `.webm` path a video of a face that follows `smile_curve`."""
    if path.suffix != ".webm":
        soundfile.write(path, (waveform * 32767).astype(np.int16), SAMPLE_RATE)
        return
    blocks = np.array_split(waveform, len(waveform) * _FRAME_RATE // SAMPLE_RATE)
    frames = []
    for index, block in enumerate(blocks):
        mouth_opening = min(1.0, float(0.6 * block.std() / waveform.std()))
        smile = interpolate_curve(smile_curve, index / len(blocks))
        image = draw_face(mouth_opening, smile, tilt_degrees=3 * np.sin(index / 9))
        frames.append((index / _FRAME_RATE, np.asarray(image)))
    path.write_bytes(encode_webm(waveform, frames))


def main() -> None:
    """Overwrite every bundled clip."""
    for example in (*get_examples(), *get_contrast_examples()):
        write_clip(example.path, synthesize_speech(example), example.smile_curve)
    sentences = [
        Example("calibration.flac", "", text, 0, voice, "whisper", snr_db)
        for text, voice, snr_db in _CALIBRATION_SENTENCES
    ]
    write_clip(sentences[0].path, np.concatenate([*map(synthesize_speech, sentences)]))


if __name__ == "__main__":
    main()
