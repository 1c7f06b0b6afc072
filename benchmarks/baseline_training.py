"""Trains a PyTorch baseline with length bucketing and fused AdamW, and prints its throughput.

Other benchmarks run this script with a pickled job on stdin: the output of `train --dry_run`, the
training `pairs`, and a budget in `steps` or `tokens`. If the job has pairs to `translate`, the
script prints the training seconds and their greedy translations instead.
"""

import argparse
import itertools
import json
import pickle
import sys
import time
from collections.abc import Iterator

import numpy as np
import torch
from baseline_models import IGNORE_INDEX, JoeyTransformer, TagConcatenatingBart
from measurement import Measurement, measure_seconds, read_memory_gb

# A prepared corpus's ids of <s> and </s>. Importing the library here would add to the peak memory.
START_ID, END_ID = 2, 3
MAX_POSITIONS, TRANSLATION_BATCH_SIZE = 512, 64
MODEL_CLASSES = {"bart": TagConcatenatingBart, "joey": JoeyTransformer}

Batch = dict[str, torch.Tensor]


def pad_rows(rows: list[list[int]], padding_value: int = 0) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=padding_value)


def collate_pairs(pairs: list[tuple]) -> Batch:
    """Pads `(source_ids, target_ids, source_tag, target_tag)` tuples in the ST-T/S-T layout."""
    sources, targets, labels = [], [], []
    for source_ids, target_ids, source_tag, target_tag in pairs:
        sources.append([source_tag, target_tag, *source_ids, END_ID])
        targets.append([START_ID, target_tag, *target_ids])
        labels.append([IGNORE_INDEX, *target_ids, END_ID])
    return {
        "source": pad_rows(sources),
        "target": pad_rows(targets),
        "labels": pad_rows(labels, IGNORE_INDEX),
    }


def build_length_bucketed_batches(pairs: list[tuple], batch_tokens: int) -> list[Batch]:
    """Returns shuffled batches. Sorting by target and source length leaves almost no padding."""
    buckets: list[list] = [[]]
    for pair in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]))):
        if (len(buckets[-1]) + 1) * (len(pair[1]) + 2) > batch_tokens:
            buckets.append([])
        buckets[-1].append(pair)
    order = np.random.default_rng(0).permutation(len(buckets))
    return [collate_pairs(buckets[index]) for index in order]


def count_target_tokens(batch: Batch) -> int:
    return int((batch["labels"] != IGNORE_INDEX).sum())


def generate_steps(job: dict) -> Iterator[tuple[Batch, float]]:
    """Yields a batch and our schedule's learning rate for each step of the job's budget."""
    batches = build_length_bucketed_batches(job["pairs"], job["batch_tokens"])
    cumulative_tokens = np.cumsum(list(map(count_target_tokens, batches)))
    step_count = job.get("steps") or int(np.searchsorted(cumulative_tokens, job["tokens"])) + 1
    for step in range(step_count):
        warmup_factor = min((step + 1) / min(job["warmup_steps"], step_count / 5), 1)
        decay_factor = min((1 - step / step_count) / job["decay_share"], 1)
        yield batches[step % len(batches)], job["learning_rate"] * warmup_factor * decay_factor


def train_baseline(
    model: torch.nn.Module, job: dict, dtype: torch.dtype, use_compile: bool
) -> Measurement | tuple[float, list[list[int]]]:
    """Returns target tokens a second, with the validation loss if `job` has `validation` pairs."""
    options = {"betas": (0.9, 0.98), "eps": 1e-6, "weight_decay": job["weight_decay"]}
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, **options)

    def compute_loss(source, target, labels, smoothing=job["label_smoothing"]) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            logits = model(source, target).flatten(0, 1)
            return torch.nn.functional.cross_entropy(
                logits, labels.flatten(), label_smoothing=smoothing
            )

    loss_function = torch.compile(compute_loss, dynamic=True) if use_compile else compute_loss
    token_counts, step_seconds = [], []
    for batch, learning_rate in generate_steps(job):
        model.train(sum(token_counts) >= (job["dropout_from"] or 0))
        optimizer.param_groups[0]["lr"] = learning_rate
        start_time = time.perf_counter()
        loss_function(**batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), job["clip_norm"], foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        step_seconds.append(time.perf_counter() - start_time)
        token_counts.append(count_target_tokens(batch))
    if "translate" in job:
        return sum(step_seconds), translate_greedily(model, job["translate"])
    # Our figure excludes compilation, so exclude the first step and any that recompiled.
    is_timed = np.array(step_seconds) < 2 * np.median(step_seconds)
    is_timed[0] = False
    parameter_count = sum(parameter.numel() for parameter in model.parameters())
    note = f"{parameter_count:,} parameters, {dtype}"
    if "validation" in job:
        model.eval().requires_grad_(False)
        batches = build_length_bucketed_batches(job["validation"], job["batch_tokens"])
        losses = [float(compute_loss(**batch, smoothing=0.0)) for batch in batches]
        mean_loss = np.average(losses, weights=list(map(count_target_tokens, batches)))
        note = f"after {sum(token_counts):,} tokens, validation loss {mean_loss:.3f}"
    throughput = np.array(token_counts)[is_timed].sum() / np.array(step_seconds)[is_timed].sum()
    return Measurement(throughput, read_memory_gb()[1], note)


@torch.inference_mode()
def translate_greedily(model: torch.nn.Module, pairs: list[tuple]) -> list[list[int]]:
    """Has no key-value cache, since it is not timed."""
    model.eval()
    outputs: list[list[int]] = [[] for _ in pairs]
    by_length = sorted(range(len(pairs)), key=lambda index: len(pairs[index][0]))
    for batch_indices in itertools.batched(by_length, TRANSLATION_BATCH_SIZE, strict=False):
        batch, indices = (
            collate_pairs([pairs[i] for i in batch_indices]),
            torch.tensor(batch_indices),
        )
        source, target = batch["source"], batch["target"][:, :2]
        while len(indices) and target.shape[1] < min(2 * source.shape[1] + 10, MAX_POSITIONS):
            next_ids = model(source, target)[:, -1].argmax(-1)
            is_running = next_ids != END_ID
            target = torch.cat([target, next_ids[:, None]], dim=1)
            indices, source, target = indices[is_running], source[is_running], target[is_running]
            for index, token_id in zip(indices.tolist(), target[:, -1].tolist(), strict=True):
                outputs[index].append(token_id)
    return outputs


def measure_peak_flops(dtype: torch.dtype) -> float:
    """Returns the highest FLOP/s of 40 square matmuls in `dtype`."""
    matrices = [torch.randn(size, size).to(dtype) for size in (1024, 2048)]
    return max(
        2 * len(matrix) ** 3 / measure_seconds(torch.matmul, matrix, matrix)
        for matrix in matrices * 20
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", choices=[*MODEL_CLASSES, "matmul"])
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], required=True)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    dtype = getattr(torch, arguments.dtype)
    if arguments.baseline == "matmul":
        print(measure_peak_flops(dtype))
        return
    torch.manual_seed(0)
    job = pickle.load(sys.stdin.buffer)
    model = MODEL_CLASSES[arguments.baseline](job)
    print(json.dumps(train_baseline(model, job, dtype, arguments.compile)))


if __name__ == "__main__":
    main()
