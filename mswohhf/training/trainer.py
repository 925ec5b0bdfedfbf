"""Training by a recipe, in stages. Each stage saves its state and is skipped once complete."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import PartialState
from safetensors.torch import load_file

from mswohhf.backends import create_backend, select_device
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError
from mswohhf.core.paths import compute_sha256, write_atomically
from mswohhf.core.segment import MODALITIES, Segment, Word
from mswohhf.correction.corrector import CORRECTOR_FILE_NAMES, Corrector
from mswohhf.correction.methods.listening import ListeningCorrection
from mswohhf.models.checkpoint import NETWORK_FILE, Checkpoint
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.models.text_encoder import merge_adapters
from mswohhf.models.trained_state import load_trained_state
from mswohhf.pipeline.extractor import Extractor
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.scorer import find_corrector_directory
from mswohhf.runtime.fingerprint import compute_fingerprint, compute_source_hash
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.training.acted_clips import build_acted_clip, build_spliced_clips
from mswohhf.training.checkpoint_writer import TrainingSummary, collect_provenance, save_checkpoint
from mswohhf.training.corpora import TrainingCorpora
from mswohhf.training.corrector_stage import train_corrector
from mswohhf.training.face_features import extract_face_features
from mswohhf.training.frozen_text import FrozenTextCache, FrozenTextNetwork
from mswohhf.training.loop import StageConfig
from mswohhf.training.network_stage import CachedPaperDetector, train_network
from mswohhf.training.probe_stage import fit_probes
from mswohhf.training.recipe import SPLICES_PER_ACTOR, AugmentationConfig, Recipe
from mswohhf.training.text_stage import TextRegressor, build_noisy_text_rows, filter_by_length
from mswohhf.training.training_set import (
    FaceSet,
    TrainingSet,
    build_transcript_versions,
    extract_acted_audio,
    generate_replay_examples,
)

# The other processes wait while the main one trains the corrector. NCCL's default is ten minutes.
_DISTRIBUTED_TIMEOUT = timedelta(hours=12)
_TEXT_SAMPLE_SIZE = 400
_LOSS_CURVE_POINTS = 20


class Trainer:
    """Runs the stages of a recipe, in one process or in several.

    Args:
        recipe: The model configuration and the hyperparameters of each stage.
        corpora: The training data.
        state_directory: Where each stage saves the state from which it resumes.
        config: In distributed training, Accelerate overrides the index of its device.
    """

    def __init__(
        self, recipe: Recipe, corpora: TrainingCorpora, state_directory: Path, config: RuntimeConfig
    ) -> None:
        self.recipe, self.corpora, self._state_directory = recipe, corpora, state_directory
        device = select_device(config.device)
        self._processes = PartialState(cpu=device.type == "cpu", timeout=_DISTRIBUTED_TIMEOUT)
        process_count = self._processes.num_processes
        device = self._processes.device if process_count > 1 else device
        backend = create_backend(replace(config, device=str(device)))
        self.language_model = LanguageModel(recipe.model_config.language_model, backend)
        self._detector = CachedPaperDetector(self.language_model)
        self.feature_cache = FeatureCache(
            Extractor(backend.config, recipe.model_config.audio_encoder)
        )
        self._checksums = corpora.compute_checksums()
        self._fingerprint = compute_fingerprint(__name__)
        self._text_fingerprint = compute_fingerprint(TextRegressor.__module__)
        self._provenance = collect_provenance(compute_source_hash(__name__), backend, process_count)
        self._losses: dict[str, list[float]] = {}

    def train(self, output_directory: Path, start: Checkpoint | None = None) -> Checkpoint | None:
        """Train a network and save it as a checkpoint.

        Args:
            output_directory: The directory of the new checkpoint.
            start: A checkpoint to fine-tune. Its weights replace the stages before the joint one.

        Returns:
            The checkpoint. In distributed training, all processes but the main one return None.
        """
        recipe = self.recipe
        corrector_directory = start.directory if start else self._train_corrector()
        training_set = self.build_training_set(corrector_directory)
        if start:
            network = self._load_network(start)
            probed_set = self._apply_probes(network, start, training_set)
        else:
            probes, probed_set = fit_probes(recipe.model_config, training_set)
            network = self.train_fusion(self.train_text_encoder(), probes, probed_set, recipe.seed)
            network.unfreeze_encoder()
        seed = recipe.seed if recipe.last_seed is None else recipe.last_seed
        joint_key = (recipe.fusion_stage, start and start.file_hashes)
        self._run_stage("joint", recipe.joint_stage, network, probed_set, seed, joint_key)
        self.train_paper_mswom(network, probed_set, (recipe.fusion_stage, recipe.joint_stage, seed))
        if not self._processes.is_main_process:
            return None

        summary = self._summarize_training(training_set, start)
        segments = [versions[0][0].segment for versions in training_set.utterances]
        return save_checkpoint(
            output_directory, network, corrector_directory, summary, segments, validate=not start
        )

    def build_training_set(self, corrector_directory: Path | None) -> TrainingSet:
        """Extract features, and attach the doubts of a corrector: by default, the shipped one.

        Raises:
            InputError: No utterance has any words.
        """
        corpora, recipe, processes = self.corpora, self.recipe, self._processes
        if processes.num_processes > 1:  # Each process first fills one shard of the cache.
            shard = slice(processes.process_index, None, processes.num_processes)
            build_transcript_versions(
                corpora.utterances[shard], self.feature_cache, recipe.transcript_sources
            )
        utterances = build_transcript_versions(
            corpora.utterances, self.feature_cache, recipe.transcript_sources
        )
        if not utterances:
            raise InputError(
                "No row has words to train on. Give the rows a text, or clips with English speech."
            )
        training_set = TrainingSet(utterances, modality_coefficients=corpora.modality_coefficients)
        if recipe.mswom == "listening":
            directory = find_corrector_directory(corrector_directory)
            method = ListeningCorrection(self.language_model, lambda: Corrector.load(directory))
            key = (
                [compute_sha256(directory / name) for name in CORRECTOR_FILE_NAMES],
                recipe.transcript_sources,
            )
            state_path = self._get_state_path("doubts", self._fingerprint, self._checksums, key)
            training_set = training_set.attach_doubts(method, state_path)
        replay_examples = (
            generate_replay_examples(len(utterances), recipe.seed)
            if recipe.noisy_text_stage
            else []
        )
        acted_clips = [
            *map(build_acted_clip, corpora.ravdess_recordings),
            *build_spliced_clips(corpora.ravdess_recordings, SPLICES_PER_ACTOR),
        ]
        images = corpora.face_images
        return replace(
            training_set,
            utterances=[*training_set.utterances, *replay_examples],
            acted_audio=extract_acted_audio(acted_clips, self.feature_cache),
            faces=FaceSet(*extract_face_features(images)) if images else None,
        )

    def train_text_encoder(self) -> FrozenTextCache:
        """Run the text-only stages, and return the frozen encoder, which has not seen MOSI."""
        recipe, config = self.recipe, self.recipe.model_config
        model = TextRegressor(self.language_model, config, recipe.seed)
        mosei_rows = [
            (utterance.reference_words, utterance.label)
            for utterance in filter_by_length(self.corpora.mosei_utterances)
        ]
        # These stages are the slowest, so their key excludes the later stages' code and sizes.
        sizes = (config.text_layer_count, config.lora_layer_count, config.lora_rank)
        settings: list[object] = [config.language_model, config.text_encoder, sizes]
        noisy_rows = build_noisy_text_rows(self.corpora.sst_utterances, mosei_rows, recipe.seed)
        # The stage names are keys of a checkpoint's `loss_curves`.
        for name, stage, rows in (
            ("text", recipe.text_stage, mosei_rows),
            ("misheard", recipe.noisy_text_stage, noisy_rows),
        ):
            if stage:
                settings += [stage, rows]
                state_path = self._get_state_path(name, self._text_fingerprint, settings)
                self._losses[name] = model.train_stage(rows, stage, state_path)
        texts = [words for words, _ in mosei_rows] or [
            row.reference_words for row in self.corpora.utterances
        ]
        stride = 1 + len(texts) // _TEXT_SAMPLE_SIZE
        sample = [Segment(tuple(map(Word, words))) for words in texts[::stride]]
        return FrozenTextCache(self.language_model, config, model.encoder, sample)

    def train_fusion(
        self,
        text_cache: FrozenTextCache,
        probes: dict[str, torch.Tensor],
        training_set: TrainingSet,
        seed: int,
        removed_modules: tuple[str, ...] = (),
        key: str = "",
    ) -> FrozenTextNetwork:
        """Create a network on a frozen text encoder, and run the fusion stage.

        Args:
            text_cache: The result of `train_text_encoder`.
            probes: The state dict of the fitted probes.
            training_set: The examples, with the probes applied.
            seed: The seed of the initial weights and of the stage.
            removed_modules: The names of the modules to omit.
            key: Distinguishes the saved states of runs on different training sets.
        """
        torch.manual_seed(seed)
        network = FrozenTextNetwork(self.recipe.model_config, text_cache, removed_modules)
        network.load_state_dict(probes, strict=False)
        if stage := self.recipe.fusion_stage:
            self._run_stage("fusion", stage, network, training_set, seed, (removed_modules, key))
        return network

    def train_paper_mswom(
        self, network: MSWOHHFNetwork, training_set: TrainingSet, key: object
    ) -> None:
        """Train only the paper's MSWOM, so that the scores of other correction methods are kept.

        `key` identifies the training of `network` so far, in the name of the saved state.
        """
        if not (stage := self.recipe.paper_mswom_stage):
            return
        other_weights = {*network.parameters()} - {*network.mswom.parameters()}
        frozen_weights = [weight for weight in other_weights if weight.requires_grad]
        for weight in frozen_weights:
            weight.requires_grad_(False)
        doubted_set = self._detector.select_examples_with_doubts(training_set)
        augmentation = AugmentationConfig(text_dropout=0.0)
        self._run_stage("mswom", stage, network, doubted_set, self.recipe.seed, key, augmentation)
        for weight in frozen_weights:
            weight.requires_grad_(True)

    def _run_stage(
        self,
        name: str,
        stage: StageConfig,
        network: MSWOHHFNetwork,
        training_set: TrainingSet,
        seed: int,
        key: object,
        augmentation: AugmentationConfig | None = None,
    ) -> None:
        recipe = self.recipe
        upstream = (
            self._fingerprint,
            recipe.text_stage,
            recipe.noisy_text_stage,
            self._checksums,
            recipe.model_config,
        )
        path = self._get_state_path(
            name, *upstream, recipe.transcript_sources, recipe.augmentation, stage, seed, key
        )
        augmentation = augmentation or recipe.augmentation
        self._losses[name] = train_network(
            self.language_model,
            self._detector,
            network,
            training_set,
            stage,
            augmentation,
            seed,
            path,
        )

    def _load_network(self, checkpoint: Checkpoint) -> MSWOHHFNetwork:
        network = MSWOHHFNetwork(self.recipe.model_config, self.language_model)
        weights = load_file(checkpoint.directory / NETWORK_FILE)
        if checkpoint.dimensions.adapter_rank and not self.recipe.model_config.lora_rank:
            weights = merge_adapters(weights, network.text_encoder)
        load_trained_state(network, weights)
        return network

    def _apply_probes(
        self, network: MSWOHHFNetwork, start: Checkpoint, training_set: TrainingSet
    ) -> TrainingSet:
        """Apply the probes of `network`, fitting them first if `start` was not trained on audio."""
        if "audio" in start.modalities:
            return training_set.map_segments(network.apply_probes)
        probes, probed_set = fit_probes(self.recipe.model_config, training_set)
        network.load_state_dict(probes, strict=False)
        return probed_set

    def _train_corrector(self) -> Path | None:
        """Return the corrector's directory, or None if the checkpoint needs none of its own.

        Without clips there is no acoustic evidence to train on, so the shipped corrector is used.
        """
        corpora = self.corpora
        if self.recipe.mswom != "listening" or not any(row.clip for row in corpora.utterances):
            return None
        if self.recipe.reuses_corrector:
            return Checkpoint.open().directory
        directory = self._get_state_path("corrector", self._fingerprint, self._checksums)
        with self._processes.main_process_first():
            if not directory.exists():
                corrector = train_corrector(
                    corpora, self.feature_cache, self.language_model, self.recipe.seed
                )
                with write_atomically(directory) as temporary_directory:
                    temporary_directory.mkdir()
                    corrector.save(temporary_directory)
        return directory

    def _summarize_training(
        self, training_set: TrainingSet, start: Checkpoint | None
    ) -> TrainingSummary:
        trained_modalities = {
            modality
            for versions in training_set.utterances
            for version in versions
            for example in version
            for modality in example.segment.modalities
        }
        if self.recipe.model_config.use_framewise_fusion and not training_set.faces:
            trained_modalities.discard("video")  # The expression probe is untrained.
        trained_modalities.update(start.modalities if start else ())
        return TrainingSummary(
            recipe=self.recipe,
            modalities=tuple(name for name in MODALITIES if name in trained_modalities),
            provenance=self._provenance,
            data_checksums=(start.data_checksums if start else {}) | self._checksums,
            loss_curves={name: _downsample_losses(losses) for name, losses in self._losses.items()},
            training_ids=_merge_ids(
                start.training_ids if start else {}, self.corpora.collect_ids()
            ),
        )

    def _get_state_path(self, stage_name: str, code_fingerprint: str, *settings: object) -> Path:
        """Hash all of a stage's inputs, so that it restarts if settings, data or code change."""
        key = (code_fingerprint, self.recipe.seed, self.language_model.backend.precision, *settings)
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:10]
        return self._state_directory / f"{stage_name}-{digest}"


def _merge_ids(old: dict[str, list[str]], new: dict[str, list[str]]) -> dict[str, list[str]]:
    return old | {name: [*dict.fromkeys(old.get(name, []) + ids)] for name, ids in new.items()}


def _downsample_losses(losses: list[float]) -> list[float]:
    """Average a stage's losses over at most `_LOSS_CURVE_POINTS` consecutive chunks."""
    chunks = torch.tensor(losses).chunk(_LOSS_CURVE_POINTS)
    return [round(float(chunk.mean()), 3) for chunk in chunks]
