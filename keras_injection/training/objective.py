"""The training objective of one micro-batch, as pure `keras.ops` functions.

The objective is a sum of named terms: the label-smoothed cross-entropy, the layers' auxiliary
losses, and each of the user's extra losses. The cross-entropy computes its gradients analytically,
so that the logits are never all in memory. Automatic differentiation therefore covers only the
backbone and the other terms. A backend computes the gradients in four steps:

1. `run_forward_pass`, under `tf.GradientTape` or `jax.vjp`.
2. `compute_objective`, which returns the terms and the gradients of the forward outputs.
3. The vector-Jacobian product, from those gradients to the gradients of the weights.
4. The addition of `Objective.projection_gradient` to the gradient of the embedding matrix.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import keras
from keras import ops

from keras_injection.errors import UserError
from keras_injection.layers.types import Tensor
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.models.loss import compute_chunked_cross_entropy
from keras_injection.models.sampled_loss import SoftmaxCandidates, compute_sampled_cross_entropy
from keras_injection.text.vocabulary import PAD_ID


class HiddenStates(NamedTuple):
    """The argument of an extra loss: one micro-batch, and the final states of both stacks.

    Attributes:
        encoder_states, decoder_states: Float32, `(rows, sequence_length, hidden_dim)`.
        batch: The backbone's inputs and the `labels`. A row holds several sentence pairs, which
            `encoder_segment_ids` and `decoder_segment_ids` number from 1, with 0 for padding.
    """

    encoder_states: Tensor
    decoder_states: Tensor
    batch: Mapping[str, Tensor]


type ExtraLosses = Mapping[str, Callable[[HiddenStates], Tensor]]


class ForwardOutputs(NamedTuple):
    """The differentiable outputs of the backbone, or the gradients with respect to them."""

    decoder_states: Tensor  # (rows, sequence_length, hidden_dim)
    auxiliary_losses: list[Tensor]  # Scalars, from `add_loss` and from regularizers.
    extra_losses: dict[str, Tensor]  # Scalars, by name.


class Objective(NamedTuple):
    """The loss of a micro-batch. Gradients are those of `loss_sum * loss_scale`."""

    terms: dict[str, Tensor]  # Scalars, each summed over the target tokens.
    token_count: Tensor  # Labels that are not padding.
    output_gradients: ForwardOutputs
    # Of the embedding matrix in its role as output projection.  (vocabulary_size, hidden_dim)
    projection_gradient: Tensor

    @property
    def loss_sum(self) -> Tensor:
        return sum(self.terms.values())

    @property
    def extra_loss_sums(self) -> dict[str, Tensor]:
        return {name: self.terms[f"extra_{name}"] for name in self.output_gradients.extra_losses}


class GradientSums(NamedTuple):
    """Sums over target tokens, so that micro-batches and replicas combine by addition."""

    loss_sum: Tensor
    token_count: Tensor
    gradients: list[Tensor]  # Of `loss_sum * loss_scale`, for each trainable weight.
    extra_loss_sums: dict[str, Tensor]  # The extra losses' parts of `loss_sum`, for the log.


def run_forward_pass(
    backbone: TagInjectedBackbone,
    weights: Sequence[Tensor],
    batch: Mapping[str, Tensor],
    dropout_seeds: Tensor,
    training: bool,
    extra_losses: ExtraLosses | None = None,
) -> ForwardOutputs:
    """Calls `backbone` with the given values in place of its variables, which are not modified.

    Args:
        weights: A value for each of `backbone.trainable_weights`.
        dropout_seeds: `(len(get_seed_variables(backbone)), 2)` integers.
        training: Whether dropout is applied.
        extra_losses: Each is evaluated on the states, in float32.
    """
    variables = backbone.trainable_weights + get_seed_variables(backbone)
    values = [*weights, *ops.unstack(dropout_seeds)]
    with keras.StatelessScope(list(zip(variables, values, strict=True)), collect_losses=True):
        decoder_states, encoder_states = backbone(
            batch, training=training, return_encoder_states=True
        )
        auxiliary_losses = [ops.sum(ops.cast(loss, "float32")) for loss in backbone.losses]
        states = HiddenStates(
            ops.cast(encoder_states, "float32"), ops.cast(decoder_states, "float32"), batch
        )
        extra_values = {
            name: _convert_to_scalar(name, compute_loss(states))
            for name, compute_loss in (extra_losses or {}).items()
        }
    return ForwardOutputs(decoder_states, auxiliary_losses, extra_values)


def _convert_to_scalar(name: str, loss: Tensor) -> Tensor:
    loss = ops.convert_to_tensor(loss)
    if len(loss.shape):
        raise UserError(
            f"extra_losses[{name!r}] must return a scalar, not a tensor of shape "
            f"{tuple(loss.shape)}. Return a mean."
        )
    return ops.cast(loss, "float32")


def compute_objective(
    outputs: ForwardOutputs,
    embeddings: Tensor,
    batch: Mapping[str, Tensor],
    label_smoothing: float,
    loss_scale: Tensor,
    candidates: SoftmaxCandidates | None = None,
) -> Objective:
    """Computes the loss terms, and the gradients that start the backward pass.

    Args:
        embeddings: The embedding matrix, `(vocabulary_size, hidden_dim)`.
        batch: Its `labels`, `(rows, sequence_length)`, have `PAD_ID` where there is no loss.
        loss_scale: Multiplies the gradients, so that they do not underflow in float16.
        candidates: Selects the sampled softmax, for which `batch` has `language_indices`.
    """
    states, labels = outputs.decoder_states, batch["labels"]
    if candidates is None:
        cross_entropy = compute_chunked_cross_entropy(
            states, embeddings, labels, label_smoothing, loss_scale
        )
    else:
        cross_entropy = compute_sampled_cross_entropy(
            states,
            embeddings,
            labels,
            batch["language_indices"],
            candidates,
            label_smoothing,
            loss_scale,
        )
    token_count = ops.sum(ops.cast(ops.not_equal(labels, PAD_ID), "float32"))
    terms = {"cross_entropy": ops.sum(cross_entropy.smoothed_loss)}
    # The update divides by the global token count. Multiplying by this micro-batch's count makes
    # each other term a token-weighted mean over micro-batches and replicas.
    for index, auxiliary_loss in enumerate(outputs.auxiliary_losses):
        terms[f"auxiliary_{index}"] = token_count * auxiliary_loss
    for name, extra_loss in outputs.extra_losses.items():
        terms[f"extra_{name}"] = token_count * extra_loss
    output_gradients = ForwardOutputs(
        cross_entropy.states_gradient,
        [token_count * loss_scale for _ in outputs.auxiliary_losses],
        dict.fromkeys(outputs.extra_losses, token_count * loss_scale),
    )
    return Objective(terms, token_count, output_gradients, cross_entropy.embeddings_gradient)


def get_seed_variables(backbone: TagInjectedBackbone) -> list[keras.Variable]:
    """Returns the states of the backbone's seed generators: its variables that are not weights."""
    weight_ids = {id(weight) for weight in backbone.weights}
    return [variable for variable in backbone.variables if id(variable) not in weight_ids]


def get_embeddings_index(backbone: TagInjectedBackbone) -> int:
    """Returns the index of the embedding matrix in `backbone.trainable_weights`."""
    return [weight is backbone.embeddings for weight in backbone.trainable_weights].index(True)
