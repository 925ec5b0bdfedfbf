"""The training recipes: the hyperparameters of each checkpoint that `train.py` can produce."""

from dataclasses import dataclass, field, replace

from mswohhf.core.doubt import MethodName
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.models.model_config import ModelConfig
from mswohhf.training.loop import StageConfig

TRAINING_RECOGNIZERS = ("whisper", "wav2vec2", "parakeet")
# Each acted clip gets one of these, so that studio acoustics do not predict its emotion.
ACTED_CLIP_DEGRADATIONS = (
    NO_DEGRADATION,
    Degradation(snr_db=20.0),
    Degradation(snr_db=25.0, reverb_seconds=0.4),
    Degradation(snr_db=10.0),
    Degradation(snr_db=20.0, telephone=True),
)
# Every clip is transcribed under each of these, to train the corrector's rankers.
CORRECTOR_DEGRADATIONS = (
    NO_DEGRADATION,
    Degradation(snr_db=10.0),
    Degradation(telephone=True, reverb_seconds=0.2),
)
# Each synthetic sentence is transcribed under one of these.
SYNTHETIC_SPEECH_DEGRADATIONS = (
    Degradation(snr_db=8.0),
    Degradation(snr_db=3.0),
    Degradation(snr_db=15.0, reverb_seconds=0.6),
    Degradation(snr_db=8.0, telephone=True),
    Degradation(snr_db=5.0, opus_kbps=8),
)
SPLICES_PER_ACTOR = 20
RANKER_STAGE = StageConfig(
    epochs=4, batch_size=512, encoder_learning_rate=0.0, learning_rate=6e-3, weight_decay=0.05
)
RESCORER_STAGE = replace(RANKER_STAGE, epochs=12, batch_size=256, learning_rate=1e-2)
_FULL_FINETUNING_LEARNING_RATE = 1e-5


@dataclass(frozen=True)
class AugmentationConfig:
    """The augmentation of each epoch's examples. Dropout removes a whole modality."""

    text_dropout: float = 0.15
    audio_dropout: float = 0.2
    video_dropout: float = 0.4
    uncorrected_probability: float = 0.3
    """The probability that a transcript is used without the corrector's output."""
    modality_mix_probability: float = 0.0
    """The probability of cross-modal augmentation: an utterance without a clip gets acted audio,
    video or both, and its label shifts accordingly. For an utterance with a clip, the probability
    is a quarter of this. The actors' words are never used."""
    attention_loss_weight: float = 0.0
    """The weight of the attention supervision losses."""


@dataclass(frozen=True)
class Recipe:
    """The model configuration and the training stages. A stage that is None is skipped."""

    seed: int = 0
    last_seed: int | None = None
    """A seed that replaces `seed` in the joint stage only."""
    model_config: ModelConfig = field(default_factory=ModelConfig)
    mswom: MethodName = "listening"
    """The checkpoint's default correction method. Only "listening" has a training stage."""
    reuses_corrector: bool = False
    """Whether to copy the shipped corrector instead of training one."""
    transcript_sources: tuple[str, ...] | None = None
    """Which of MOSI's transcript sets to use. None selects all, and our recognizers' too."""
    text_stage: StageConfig | None = StageConfig(
        epochs=1, batch_size=24, encoder_learning_rate=3e-4, learning_rate=1e-3
    )
    noisy_text_stage: StageConfig | None = StageConfig(
        epochs=1, batch_size=24, encoder_learning_rate=2e-4, learning_rate=3e-4
    )
    """Trains on SST's ASR hypotheses, and on counterfactuals."""
    # Fusion precedes fine-tuning: an encoder that has memorized MOSI leaves audio no residual.
    fusion_stage: StageConfig | None = StageConfig(
        epochs=16, batch_size=32, encoder_learning_rate=0.0, learning_rate=4e-3, weight_decay=0.1
    )
    joint_stage: StageConfig = StageConfig(
        epochs=4, batch_size=16, encoder_learning_rate=2e-4, learning_rate=1e-4, weight_decay=0.1
    )
    paper_mswom_stage: StageConfig | None = StageConfig(
        epochs=3,
        batch_size=16,
        encoder_learning_rate=0.0,
        learning_rate=2e-3,
        paper_mswom_probability=1.0,
    )
    """Trains only MSWOM's gate and attention, on the transcripts in which it doubts a word."""
    augmentation: AugmentationConfig = field(
        default_factory=lambda: AugmentationConfig(
            modality_mix_probability=0.7, attention_loss_weight=0.15
        )
    )

    def enable_full_finetuning(self) -> Recipe:
        """Return a copy that trains every weight of the text encoder instead of adapters."""
        return replace(
            self,
            model_config=replace(self.model_config, lora_rank=0),
            text_stage=self.text_stage
            and replace(self.text_stage, encoder_learning_rate=_FULL_FINETUNING_LEARNING_RATE),
            noisy_text_stage=self.noisy_text_stage
            and replace(
                self.noisy_text_stage, encoder_learning_rate=_FULL_FINETUNING_LEARNING_RATE
            ),
            joint_stage=replace(
                self.joint_stage, encoder_learning_rate=_FULL_FINETUNING_LEARNING_RATE
            ),
        )


DEFAULT_RECIPE = Recipe()
RECIPES = {
    "default": DEFAULT_RECIPE,
    "paper": Recipe(
        model_config=ModelConfig(
            language_model="bert",
            text_encoder="bert",
            text_layer_count=12,
            lora_layer_count=12,
            audio_encoder="wav2vec2",
            use_framewise_fusion=False,
        ),
        mswom="paper",
        transcript_sources=("speechbrain", "ibm", "iflytek"),
        text_stage=None,
        noisy_text_stage=None,
        fusion_stage=None,
        paper_mswom_stage=None,
        joint_stage=StageConfig(
            epochs=6,
            batch_size=32,
            encoder_learning_rate=5e-4,
            learning_rate=5e-4,
            weight_decay=0.0,
            use_squared_error=True,
            paper_mswom_probability=1.0,
        ),
        augmentation=AugmentationConfig(text_dropout=0.05),
    ),
    # The default with no labels but MOSI's. The corrector used MOSEI, so MSWOM is off.
    "mosi-only": Recipe(
        model_config=ModelConfig(text_encoder="roberta-large", audio_encoder="wav2vec2"),
        mswom="off",
        text_stage=None,
        noisy_text_stage=None,
        fusion_stage=DEFAULT_RECIPE.fusion_stage and replace(DEFAULT_RECIPE.fusion_stage, epochs=2),
        joint_stage=replace(DEFAULT_RECIPE.joint_stage, encoder_learning_rate=3e-4),
        paper_mswom_stage=None,
        augmentation=AugmentationConfig(),
    ),
}
