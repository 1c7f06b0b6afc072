"""Warm translation speed, against CTranslate2 and Hugging Face with our exported weights.

`--direction` may list several directions, as in `en-de,de-fr`. BLEU is then their mean.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import translation_engines as engines
from measurement import Measurement, compare_throughput

from keras_injection import ExportConfig, export_model
from keras_injection.evaluation.metrics import compute_bleu
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.pipelines.preparation.evaluation_corpus import read_test_corpus
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.text.languages import Direction, resolve_directions

_BEAM_SIZES = (5, 1)


def read_test_texts(
    arguments: argparse.Namespace, run: RunDirectory
) -> dict[Direction, ParallelText]:
    """The first `--sentences` of each `--direction`, from `--corpus` or the run's test set."""
    corpus = PreparedCorpus.open(Path(run.read_config().data_dirs[0]))
    if arguments.corpus:
        texts = read_test_corpus([arguments.corpus], corpus.languages, corpus.pivot_language)
    else:
        texts = corpus.read_parallel_texts("test")
    count = arguments.sentences
    return {
        key: ParallelText(texts[key].sources[:count], texts[key].references[:count])
        for key in resolve_directions(arguments.direction.split(","), corpus.languages)
    }


def benchmark_translation(arguments: argparse.Namespace, run_dir: Path) -> None:
    model_path = RunDirectory(run_dir).model_path
    texts = read_test_texts(arguments, RunDirectory(run_dir))
    sources = {tuple(direction): text.sources for direction, text in texts.items()}

    def measure_system(executor: ProcessPoolExecutor, note: str) -> Measurement:
        outputs, throughput, peak_gb = executor.submit(engines.measure_engine, sources).result()
        bleu = statistics.fmean(
            compute_bleu(lines, text.references, direction.target).score
            for lines, (direction, text) in zip(outputs, texts.items(), strict=True)
        )
        return Measurement(throughput, peak_gb, f"BLEU {bleu:.2f}; {note}")

    with contextlib.ExitStack() as stack:

        def load_ours(loader_name: str, **options: bool) -> partial:
            return partial(engines.OurEngine, loader_name, model_path, **options)

        def load_exports(engine_class: type, **options: str) -> partial:
            directory, paths = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
            for source, target in sources:
                output = directory / f"{source}_{target}"
                paths[source, target] = export_model(
                    ExportConfig(
                        model=model_path, output=output, source=source, target=target, **options
                    )
                )
            return partial(engine_class, paths)

        load_ctranslate2 = partial(load_exports, engines.CTranslate2Engine, format="ctranslate2")
        loader_factories = {
            "ours": partial(load_ours, "CpuTranslator"),
            # The baselines have no text pipeline, and do not split sentences.
            "ours, bare": partial(load_ours, "CpuTranslator", bare=True, split_sentences=False),
            "ours, Keras model": partial(load_ours, "load_translator"),
            "ours, exact": partial(load_ours, "load_translator", exact=True),
            "CTranslate2 int8": partial(load_ctranslate2, quantization="int8"),
            "CTranslate2 float32": load_ctranslate2,
            "generate": partial(load_exports, engines.HuggingFaceEngine, format="huggingface"),
        }
        executors = {}
        for name, create_loader in loader_factories.items():
            if name not in arguments.skip:
                executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                executors[name] = stack.enter_context(executor)
                executor.submit(engines.load_engine, create_loader()).result()
        for beam_size in _BEAM_SIZES:
            systems = {}
            for name, executor in executors.items():
                note = executor.submit(engines.prepare_engine, sources, beam_size).result()
                systems[name] = partial(measure_system, executor, note)
            title = (
                f"Translation, {run_dir}, beam {beam_size}, {sum(map(len, sources.values())):,} "
                f"sentences of {arguments.direction}: sentences a second"
            )
            compare_throughput(title, systems, arguments.rounds)
