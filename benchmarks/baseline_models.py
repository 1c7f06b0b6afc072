"""PyTorch baseline models with our dimensions. Imports neither Keras nor TensorFlow.

Each is built from `job`, the output of `train --dry_run`, and maps padded `source` and `target`
token ids in the ST-T/S-T layout to logits of shape `(batch, target_length, vocabulary_size)`.
"""

import torch
from transformers import BartConfig, BartForConditionalGeneration

IGNORE_INDEX = -100  # PyTorch's label for a position that has no loss.


def get_initializer_stddev(hidden_dim: int) -> float:
    """Returns the standard deviation of our initial weights at `hidden_dim`."""
    return 0.02 * (1024 / hidden_dim) ** 0.5


class TagConcatenatingLinear(torch.nn.Linear):
    """A linear layer on `x ⊕ t` (Equation 1 of the paper), where `t` is `tag_embeddings[stack]`."""

    def __init__(
        self, original: torch.nn.Linear, tag_embeddings: dict, stack: str, tag_dim: int
    ) -> None:
        super().__init__(original.in_features + tag_dim, original.out_features)
        torch.nn.init.normal_(self.weight, std=get_initializer_stddev(tag_dim))
        torch.nn.init.zeros_(self.bias)
        self.tag_embeddings, self.stack = tag_embeddings, stack

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        tag = self.tag_embeddings[self.stack].to(inputs.dtype).expand(-1, inputs.shape[1], -1)
        return super().forward(torch.cat([inputs, tag], dim=-1))


class TagConcatenatingBart(torch.nn.Module):
    """Hugging Face BART with a tag embedding concatenated to every feed-forward input."""

    def __init__(self, job: dict) -> None:
        super().__init__()
        stack_options = {
            "attention_heads": job["num_heads"],
            "ffn_dim": job["injected_intermediate_dim"],
        }
        config = BartConfig(
            vocab_size=job["vocabulary_size"],
            d_model=job["hidden_dim"],
            max_position_embeddings=512,
            activation_function="relu",
            dropout=job["dropout"],
            init_std=get_initializer_stddev(job["hidden_dim"]),
            pad_token_id=0,
            use_cache=False,
            encoder_layers=job["num_layers"],
            decoder_layers=job["num_decoder_layers"],
            **{
                f"{stack}_{name}": value
                for stack in ("encoder", "decoder")
                for name, value in stack_options.items()
            },
        )
        self.bart, self.tag_embeddings = BartForConditionalGeneration(config), {}
        for stack in ("encoder", "decoder"):
            injection = self.tag_embeddings, stack, config.d_model
            for layer in getattr(self.bart.model, stack).layers:
                layer.fc1 = TagConcatenatingLinear(layer.fc1, *injection)
                layer.fc2 = TagConcatenatingLinear(layer.fc2, *injection)

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        self.tag_embeddings["encoder"] = self.bart.model.shared(source[:, :1])
        self.tag_embeddings["decoder"] = self.bart.model.shared(target[:, 1:2])
        return self.bart(source, attention_mask=source > 0, decoder_input_ids=target).logits


class JoeyTransformer(torch.nn.Module):
    """Joey NMT's Transformer, with text tags only and a tied embedding matrix."""

    def __init__(self, job: dict) -> None:
        from joeynmt.decoders import TransformerDecoder
        from joeynmt.embeddings import Embeddings
        from joeynmt.encoders import TransformerEncoder

        super().__init__()
        hidden_dim, vocabulary_size = job["hidden_dim"], job["vocabulary_size"]
        options = {name: job[name] for name in ("num_heads", "dropout")}
        options |= {"hidden_size": hidden_dim, "ff_size": job["intermediate_dim"]}
        self.embedding = Embeddings(hidden_dim, True, vocabulary_size, padding_idx=0)
        torch.nn.init.normal_(self.embedding.lut.weight, std=get_initializer_stddev(hidden_dim))
        self.encoder = TransformerEncoder(num_layers=job["num_layers"], **options)
        self.decoder = TransformerDecoder(
            num_layers=job["num_decoder_layers"], vocab_size=vocabulary_size, **options
        )
        self.decoder.output_layer.weight = self.embedding.lut.weight

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        source_mask, target_mask = (source > 0)[:, None], (target > 0)[:, None]
        encoder_outputs, _ = self.encoder(self.embedding(source), None, source_mask)
        return self.decoder(
            self.embedding(target), encoder_outputs, None, source_mask, None, None, target_mask
        )[0]
