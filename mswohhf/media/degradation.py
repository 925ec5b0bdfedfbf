"""Simulated acoustic and channel degradations, which induce ASR errors."""

import tempfile
import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import av
import numpy as np

from mswohhf.core.paths import CALIBRATION_CLIP_PATH
from mswohhf.core.segment import SAMPLE_RATE, Span, Waveform
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.playback import encode_opus_stream

_TELEPHONE_BAND_HZ = (300, 3400)
_BABBLE_SPEEDS = np.linspace(0.7, 1.1, 8)
_DROPOUT_FADE_SECONDS = 0.005


@dataclass(frozen=True)
class Degradation:
    """A combination of audio degradations. The defaults change nothing.

    They are applied in this order: reverberation, low-pass filter, babble, noise, telephone band,
    Opus and dropout.
    """

    snr_db: float | None = None
    """Add pink noise at this signal-to-noise ratio."""
    telephone: bool = False
    """Apply a band-pass filter from 300 to 3,400 Hz."""
    reverb_seconds: float = 0.0
    """Add reverberation with this RT60, the time in which it decays by 60 dB."""
    opus_kbps: int | None = None
    """Encode and decode with Opus at this bit rate, to simulate a low-quality call."""
    babble_db: float | None = None
    """Add babble of synthetic voices at this signal-to-noise ratio."""
    muffle_hz: float | None = None
    """Apply a low-pass filter with this cutoff, to simulate speech through a wall."""
    dropout: Span | None = None
    """Silence this span, in seconds, to simulate packet loss."""
    reverb_share: float = 0.5
    """The ratio of reverberant energy to direct energy."""

    def __str__(self) -> str:
        descriptions = []
        if self.reverb_seconds:
            description = f"echo of {self.reverb_seconds:g} s"
            if self.reverb_share != NO_DEGRADATION.reverb_share:
                description += f", {self.reverb_share:.0%} of the voice"
            descriptions.append(description)
        if self.muffle_hz:
            descriptions.append(f"muffled above {self.muffle_hz:,.0f} Hz")
        if self.telephone:
            descriptions.append("telephone")
        # "or 0" prints -0.0 as 0.
        if self.snr_db is not None:
            descriptions.append(f"noise at {self.snr_db or 0:g} dB")
        if self.babble_db is not None:
            descriptions.append(f"babble at {self.babble_db or 0:g} dB")
        if self.opus_kbps:
            descriptions.append(f"{self.opus_kbps} kbit/s")
        if self.dropout:
            start, end = self.dropout
            descriptions.append(f"dropout of {1000 * (end - start):.0f} ms at {start:.2f} s")
        return ", ".join(descriptions) or "no damage"

    def apply(self, clip: Clip, seed: int | None = None) -> Clip:
        """Return `clip` with degraded audio. The result is deterministic.

        Args:
            clip: It is returned unchanged if it is silent.
            seed: The seed of the noise. None derives one from the waveform.
        """
        if self == NO_DEGRADATION or not clip.waveform.any():
            return clip
        from scipy import signal  # Imported here because it is slow to import and rarely needed.

        rng = np.random.default_rng(zlib.crc32(clip.waveform.tobytes()) if seed is None else seed)
        waveform = clip.waveform
        if self.reverb_seconds:
            response = _generate_impulse_response(self.reverb_seconds, self.reverb_share, rng)
            waveform = signal.oaconvolve(waveform, response)[: len(waveform)]
        if self.muffle_hz:
            low_pass = signal.butter(6, self.muffle_hz, fs=SAMPLE_RATE, output="sos")
            waveform = signal.sosfilt(low_pass, waveform)
        if self.babble_db is not None:
            waveform = _add_noise(waveform, _generate_babble(len(waveform), rng), self.babble_db)
        if self.snr_db is not None:
            waveform = _add_noise(waveform, _generate_pink_noise(len(waveform), rng), self.snr_db)
        if self.telephone:
            band_pass = signal.butter(
                4, _TELEPHONE_BAND_HZ, "bandpass", fs=SAMPLE_RATE, output="sos"
            )
            waveform = signal.sosfilt(band_pass, waveform)
        waveform = (waveform / max(1.0, np.abs(waveform).max())).astype(np.float32)
        if self.opus_kbps:
            waveform = _transcode_opus(waveform, self.opus_kbps)
        if self.dropout:
            start, end = (time - clip.start for time in self.dropout)
            # The fades prevent clicks.
            times = [start - _DROPOUT_FADE_SECONDS, start, end, end + _DROPOUT_FADE_SECONDS]
            breakpoints = np.array(times) * SAMPLE_RATE
            waveform *= np.interp(np.arange(len(waveform)), breakpoints, [1, 0, 0, 1])
        return replace(clip, waveform=waveform)


NO_DEGRADATION = Degradation()


def _add_noise(waveform: Waveform, unit_power_noise: Waveform, snr_db: float) -> Waveform:
    return waveform + unit_power_noise * waveform.std() * 10 ** (-snr_db / 20)


def _transcode_opus(waveform: Waveform, kbps: int) -> Waveform:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "encoded.ogg")
        with av.open(path, "w") as container:
            container.mux(encode_opus_stream(container, waveform, bit_rate=kbps * 1000))
        return read_clip(path).waveform[: len(waveform)]


def _generate_impulse_response(
    rt60_seconds: float, energy_ratio: float, rng: np.random.Generator
) -> Waveform:
    """Return a unit impulse, then exponentially decaying noise with energy `energy_ratio`."""
    relative_times = np.linspace(0, 1, max(2, round(rt60_seconds * SAMPLE_RATE)))
    response = rng.standard_normal(len(relative_times)) * 10 ** (-3 * relative_times)
    response *= np.sqrt(energy_ratio) / np.linalg.norm(response)
    response[0] = 1.0
    return response.astype(np.float32)


def _generate_pink_noise(sample_count: int, rng: np.random.Generator) -> Waveform:
    """Return noise of unit power. It is flat below 50 Hz, or most power would be inaudible."""
    spectrum = np.fft.rfft(rng.standard_normal(sample_count))
    frequencies = np.fft.rfftfreq(sample_count, 1 / SAMPLE_RATE).clip(min=50)
    noise = np.fft.irfft(spectrum / np.sqrt(frequencies), sample_count)
    return (noise / (noise.std() + 1e-12)).astype(np.float32)


@cache
def _load_babble_source() -> Waveform:
    return read_clip(CALIBRATION_CLIP_PATH).waveform


def _generate_babble(sample_count: int, rng: np.random.Generator) -> Waveform:
    """Return babble of unit power: one synthetic voice, summed at several speeds.

    The voice is time-reversed, so that a recognizer cannot transcribe its words as the speaker's.
    """
    source, babble = _load_babble_source(), np.zeros(sample_count)
    for speed in _BABBLE_SPEEDS:
        positions = (rng.uniform(0, len(source)) - speed * np.arange(sample_count)) % len(source)
        babble += np.interp(positions, np.arange(len(source)), source)
    return (babble / (babble.std() + 1e-12)).astype(np.float32)


def prepare_clip(source: Path | Clip, degradation: Degradation, include_video: bool) -> Clip:
    """Decode `source` if it is a path, degrade it, and drop its video unless `include_video`."""
    clip = degradation.apply(source if isinstance(source, Clip) else read_clip(source))
    return clip if include_video else clip.drop_video()
