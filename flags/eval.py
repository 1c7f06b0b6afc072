"""The flags of `eval`."""

from absl import flags

from keras_injection.decoding.config import SearchConfig
from keras_injection.evaluation.config import SPLITS, EvaluationConfig
from keras_injection.flags.definitions import FlagGroup, read_config
from keras_injection.flags.search import DEVICE_DESCRIPTION, SEARCH_FLAGS
from keras_injection.pipelines.readers.language_map import parse_language_map
from keras_injection.runtime.devices import DEVICE_CHOICES

FLAG_GROUPS = (
    FlagGroup(
        "Common flags",
        EvaluationConfig,
        {
            "run_dir": "The run whose model to score.",
            "pivot": "Also score translation in two steps, through the pivot language.",
            "compare": "Another run. Tests each direction's difference from it for significance.",
            "split": "The evaluation set of the prepared corpus. Tune on validation.",
            "directions": "Score only these, as in de-fr,en-cs.",
            "max_sentences": "Score only the first N sentences of each direction.",
            "output_dir": "Where to write. Default: RUN/eval, replacing the last evaluation.",
            "device": DEVICE_DESCRIPTION,
        },
        {"split": SPLITS, "device": DEVICE_CHOICES},
    ),
    FlagGroup(
        "Other test data",
        EvaluationConfig,
        {
            "data_dir": "A prepared corpus to take the split from. Default: the run's.",
            "corpus": "Parallel text to score on, in any format that `prepare` reads.",
            "language_map": "SPELLING:CODE entries that name the languages of --corpus.",
            "encoding": "The text encoding of --corpus, such as cp1252 or utf-16.",
        },
    ),
    SEARCH_FLAGS,
)


def read_evaluation_config() -> EvaluationConfig:
    language_map = parse_language_map(flags.FLAGS.language_map or [])
    return read_config(
        EvaluationConfig, language_map=language_map, search=read_config(SearchConfig)
    )
