"""Data-shaped noise, many seeds at once, and honest verdicts for noisy time series."""

lazy from .api import predict as predict
lazy from .api import reprice as reprice
lazy from .api import run as run
lazy from .api import update as update
lazy from .augment import AUGMENTATIONS as AUGMENTATIONS
lazy from .augment.augmentation import Augmenter as Augmenter
lazy from .augment.carried import fit_carried as fit_carried
lazy from .augment.chain import chain as chain
lazy from .augment.frequencies import dominant_shuffle as dominant_shuffle
lazy from .augment.frequencies import freq_mask as freq_mask
lazy from .augment.frequencies import freq_mix as freq_mix
lazy from .augment.mixup import Mixup as Mixup
lazy from .augment.noise import Noise as Noise
lazy from .augment.noise import fit_noise as fit_noise
lazy from .augment.patches import patch_shuffle as patch_shuffle
lazy from .augment.redraw import Redraw as Redraw
lazy from .augment.redraw import fit_redraw as fit_redraw
lazy from .augment.resampling import warp as warp
lazy from .augment.resampling import window_slice as window_slice
lazy from .augment.signal import find_signal as find_signal
lazy from .core.copula import Copula as Copula
lazy from .core.copula import fit_copula as fit_copula
lazy from .core.devices import use_all_cores as use_all_cores
lazy from .core.seeds import map_seeds as map_seeds
lazy from .core.windows import gather_windows as gather_windows
lazy from .data.options import ReadOptions as ReadOptions
lazy from .data.read import read_table as read_table
lazy from .data.wavelet import leaky_per_split_wavelet_denoise as leaky_per_split_wavelet_denoise
lazy from .data.wavelet import (
    leaky_train_threshold_wavelet_denoise as leaky_train_threshold_wavelet_denoise,
)
lazy from .data.wavelet import leaky_wavelet_denoise as leaky_wavelet_denoise
lazy from .data.wavelet import wavelet_denoise as wavelet_denoise
lazy from .errors import InputError as InputError
lazy from .evaluation.audit import audit_lookahead as audit_lookahead
lazy from .evaluation.backtest import backtest as backtest
lazy from .evaluation.factor import score_factor as score_factor
lazy from .evaluation.verdict import Verdict as Verdict
lazy from .evaluation.verdict import compare as compare
lazy from .experiment.arms import Network as Network
lazy from .experiment.config import Config as Config
lazy from .experiment.config import load_config as load_config
lazy from .experiment.store.saved_run import Run as Run
lazy from .experiment.store.saved_run import load_run as load_run
lazy from .models import MODELS as MODELS
lazy from .outside.comparison import compare_table as compare_table
lazy from .tasks import TASKS as TASKS
lazy from .tasks.metrics import Metric as Metric
lazy from .tasks.task import Task as Task
lazy from .training.fit import fit as fit
lazy from .training.fitted import Fitted as Fitted
lazy from .training.fitted import load_fitted as load_fitted
lazy from .training.loop import Trainer as Trainer

__all__ = [name for name in dir() if not name.startswith("_")]
