"""The hyperparameters that determine the architecture of the network."""

from dataclasses import dataclass

from mswohhf.features import FACE_FEATURE_DIM, AudioEncoderName
from mswohhf.models.probes import AUDIO_PROBE_NAMES, EXPRESSION_NAMES, PITCH_ENERGY_WIDTH
from mswohhf.serialization.checkpoint import DimensionsSchema


@dataclass(frozen=True)
class ModelConfig:
    """The encoders and layer sizes of a network. A checkpoint stores them."""

    language_model: str = "roberta"
    """MSWOM's masked language model. It and `text_encoder` are keys of `TEXT_MODELS`, and must
    have the same vocabulary."""
    text_encoder: str = "roberta-large-mnli"
    text_layer_count: int = 18
    """RoBERTa-large encodes sentiment best near layer 18, so its last six layers are dropped."""
    lora_layer_count: int = 10
    lora_rank: int = 16
    """The LoRA rank. 0 disables the adapters, and all of the encoder's weights are trained."""

    audio_encoder: AudioEncoderName = "parakeet"
    use_framewise_fusion: bool = True
    """Whether to fuse frame by frame, unlike the paper: a frame holds only its own probe outputs
    and bypasses the LSTM, and a word's attention is biased toward its own time. Without these
    changes, the attention stays nearly uniform."""

    # These three sizes are from the paper (section 4.2), which gives none of the others.
    d_video: int = 32
    d_audio: int = 64
    d_av: int = 96

    d_model: int = 128
    lstm_layer_count: int = 2
    head_count: int = 4
    kernel_size: int = 3
    bottleneck_token_count: int = 4
    temperature: float = 8.0
    dropout: float = 0.1

    @property
    def d_audio_input(self) -> int:
        return len(AUDIO_PROBE_NAMES) * (1 if self.use_framewise_fusion else 2) + PITCH_ENERGY_WIDTH

    @property
    def d_video_input(self) -> int:
        return len(EXPRESSION_NAMES) if self.use_framewise_fusion else FACE_FEATURE_DIM

    @classmethod
    def from_schema(cls, schema: DimensionsSchema) -> ModelConfig:
        """Create an instance from its stored form."""
        return cls(
            language_model=schema.language_model,
            text_encoder=schema.text_encoder,
            text_layer_count=schema.text_layers,
            lora_layer_count=schema.adapted_layers,
            lora_rank=schema.adapter_rank,
            audio_encoder=schema.voice_encoder,
            use_framewise_fusion=schema.by_moment,
            d_video=schema.d_video,
            d_audio=schema.d_audio,
            d_av=schema.d_av,
            d_model=schema.d_model,
            lstm_layer_count=schema.lstm_layers,
            head_count=schema.heads,
            kernel_size=schema.kernel,
            bottleneck_token_count=schema.bottleneck_tokens,
            temperature=schema.temperature,
            dropout=schema.dropout,
        )

    def to_schema(self) -> DimensionsSchema:
        """Convert this instance to its stored form."""
        return DimensionsSchema(
            language_model=self.language_model,
            text_encoder=self.text_encoder,
            text_layers=self.text_layer_count,
            adapted_layers=self.lora_layer_count,
            adapter_rank=self.lora_rank,
            voice_encoder=self.audio_encoder,
            by_moment=self.use_framewise_fusion,
            d_video=self.d_video,
            d_audio=self.d_audio,
            d_av=self.d_av,
            d_model=self.d_model,
            lstm_layers=self.lstm_layer_count,
            heads=self.head_count,
            kernel=self.kernel_size,
            bottleneck_tokens=self.bottleneck_token_count,
            temperature=self.temperature,
            dropout=self.dropout,
        )
