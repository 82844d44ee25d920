"""Loads open_clip models. This is the only part of scoring that needs torch."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import open_clip
import tokenizers
import torch
from huggingface_hub import hf_hub_download
from open_clip.tokenizer import get_clean_fn
from torch import Tensor, nn

from focal_ros.errors import ModelError, suggest
from focal_ros.runtime.cache import offline_first
from focal_ros.runtime.model import Source
from focal_ros.runtime.pixels import InputSpec
from focal_ros.scoring.mapped_text import is_siglip2
from focal_ros.scoring.towers import image_transformer

IMAGENET_LABELS = tuple(open_clip.IMAGENET_CLASSNAMES)
_FITS: dict[str, Literal["crop", "squash", "pad"]] = {
    "shortest": "crop",
    "squash": "squash",
    "longest": "pad",
}


def load_clip(model: str, pretrained: str) -> open_clip.CLIP:
    """Load an architecture and its weights as one checked pair."""
    tag, quick_gelu = None, False
    if ":" not in model:  # `hf-hub:` and `local-dir:` names bring their own weights.
        tag, tags = pretrained, open_clip.list_pretrained_tags_by_model(model)
        if open_clip.get_model_config(model) is None:
            raise ModelError(f"Unknown model '{model}'. {suggest(model, open_clip.list_models())}")
        if tag not in tags and not Path(tag).is_file():
            raise ModelError(f"{model} has no weights named '{tag}'. {suggest(tag, tags)}")
        quick_gelu = open_clip.get_pretrained_cfg(model, tag).get("quick_gelu", False)
    logging.disable(logging.ERROR)  # open_clip logs each failure that it then raises.
    try:
        return offline_first(
            lambda: open_clip.create_model(
                model, tag, force_quick_gelu=quick_gelu, require_pretrained=True
            )
        ).eval()
    except Exception as error:
        raise ModelError.unloadable(f"{model} ({pretrained})", error) from error
    finally:
        logging.disable(logging.NOTSET)


class _ImageTower(nn.Module):
    """Returns the embedding and, for CLIP's own ViTs, the tokens after half of the blocks."""

    def __init__(self, visual: nn.Module) -> None:
        super().__init__()
        self.visual = visual

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        visual = self.visual
        if not isinstance(visual, open_clip.transformer.VisionTransformer):
            return (visual(images),)
        *blocks, last = visual.transformer.resblocks
        tokens = middle = visual._embeds(images)
        for count, block in enumerate(blocks, 1):
            tokens = block(tokens)
            middle = tokens if count == (len(blocks) + 1) // 2 else middle
        if (
            visual.pool_type == "tok"
            and visual.attn_pool is None
            and isinstance(last, open_clip.transformer.ResidualAttentionBlock)
        ):
            # Only the class token is read afterwards, so the last block need not update the rest.
            normed = last.ln_1(tokens)
            tokens = tokens[:, :1] + last.ls_1(last.attention(normed[:, :1], normed, normed))
            tokens = tokens + last.ls_2(last.mlp(last.ln_2(tokens)))
        else:
            tokens = last(tokens)
        return visual._pool(tokens)[0] @ visual.proj, middle[:, 1:]


def input_spec(clip: open_clip.CLIP) -> InputSpec:
    """Return the preprocessing that belongs to a model's weights."""
    settings = open_clip.get_model_preprocess_cfg(clip)
    height, width = np.broadcast_to(settings["size"], 2).tolist()
    return InputSpec(
        height,
        width,
        tuple(settings["mean"]),
        tuple(settings["std"]),
        _FITS[settings["resize_mode"]],
        interpolation=settings["interpolation"],
    )


def image_source(model: str, pretrained: str) -> Source:
    """Load the image tower."""
    clip = load_clip(model, pretrained)
    name = f"{model}/{pretrained}"
    tower, spec = _ImageTower(clip.visual), input_spec(clip)
    return Source(tower, name, spec, IMAGENET_LABELS, image_transformer(clip.visual))


def tokenizer(model: str) -> Callable[[list[str]], Tensor]:
    """Return a model's tokenizer."""
    if not is_siglip2(model):
        return offline_first(lambda: open_clip.get_tokenizer(model))
    words, clean = siglip2_tokenizer(model), get_clean_fn("canonicalize")
    return lambda sentences: torch.tensor([words.encode(clean(each)).ids for each in sentences])


def siglip2_tokenizer(model: str) -> tokenizers.Tokenizer:
    """Read it directly: open_clip would ask transformers, which misses a config.json there."""
    try:
        text = offline_first(lambda: open_clip.get_model_config(model))["text_cfg"]
        file = offline_first(lambda: hf_hub_download(text["hf_tokenizer_name"], "tokenizer.json"))
        words = tokenizers.Tokenizer.from_file(file)
    except Exception as error:
        raise ModelError.unloadable(f"{model}'s tokenizer", error) from error
    words.enable_padding(length=text["context_length"])
    words.enable_truncation(text["context_length"])
    return words


def encode_text(clip: open_clip.CLIP, tokens: Tensor) -> Tensor:
    """Return unit vectors, (sentences, width)."""
    if getattr(clip, "text_pool_type", "") != "argmax" or clip.attn_mask is None:
        return clip.encode_text(tokens, normalize=True)
    # A causal model read at the end token never sees the padding, which is most of the work.
    length = int(tokens.argmax(-1).max()) + 1
    shorter = {
        "positional_embedding": clip.positional_embedding[:length],
        "attn_mask": clip.attn_mask[:length, :length],
    }
    outputs = torch.func.functional_call(clip, shorter, (), {"text": tokens[:, :length]})
    return outputs["text_features"] if clip.output_dict else outputs[1]


class TextTower:
    """Embeds sentences, in fp32 on the CPU."""

    def __init__(self, model: str, pretrained: str) -> None:
        self._clip = load_clip(model, pretrained)
        del self._clip.visual
        self._tokenize = tokenizer(model)

    @torch.no_grad()
    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """Return unit vectors, (sentences, width)."""
        return np.asarray(encode_text(self._clip, self._tokenize(list(sentences))))
