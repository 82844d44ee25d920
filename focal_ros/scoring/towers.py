"""Describes open_clip's ViT-B towers to the int8 kernels. Any other tower gets None."""

from typing import Any

import numpy as np
from open_clip import transformer as layers
from timm.models import vision_transformer as timm_vit
from torch import Tensor, nn

from focal_ros.runtime.int8.layout import CLASS_TOKEN, POOLED, WORDS, Linear, Transformer

_Layer = Any
"""A torch module. Its parts are attributes whose types only show at run time."""

_VIT_B = (12, 3072, 768)
"""Heads, the MLP's width, and the width."""

_PATCHES = ((16, 16), (32, 32))


def image_transformer(visual: _Layer) -> Transformer | None:
    """Describe a ViT that is built exactly as OpenAI's ViT-B or as SigLIP's."""
    if isinstance(visual, layers.VisionTransformer):
        return _class_token_vit(visual)
    trunk = getattr(visual, "trunk", None)
    if _is(trunk, timm_vit.VisionTransformer) and not list(visual.head.children()):
        return _pooled_vit(trunk)
    return None


def _class_token_vit(visual: layers.VisionTransformer) -> Transformer | None:
    blocks = visual.transformer.resblocks
    if not (
        _is_plain(blocks[0])
        and isinstance(visual.ln_pre, nn.LayerNorm)
        and (visual.pool_type, visual.attn_pool) == ("tok", None)
        and visual.patch_size in _PATCHES
    ):
        return None
    positions, projection = _array(visual.positional_embedding), _array(visual.proj).T
    return Transformer(
        CLASS_TOKEN,
        _array(visual.conv1.weight),
        np.vstack([positions[0] + _array(visual.class_embedding), positions[1:]]),
        [_block(block) for block in blocks],
        (projection, np.zeros(len(projection))),
        isinstance(blocks[0].mlp.gelu, layers.QuickGELU),
        visual.ln_pre.eps,
    )


def _pooled_vit(trunk: _Layer) -> Transformer | None:
    first, head, patches = trunk.blocks[0], trunk.attn_pool, trunk.patch_embed
    if trunk.global_pool != "map" or trunk.num_prefix_tokens or not _is(first, timm_vit.Block):
        return None
    absent = (trunk.norm_pre, trunk.fc_norm, trunk.head, patches.norm, first.ls1, first.attn.q_norm)
    if not (
        all(isinstance(layer, nn.Identity) for layer in absent)
        and type(first.mlp.act).__name__ in ("GELU", "GELUTanh")
        and (first.attn.num_heads, *first.mlp.fc1.weight.shape) == _VIT_B
        and patches.patch_size in _PATCHES
    ):
        return None
    blocks = [
        [*map(_linear, (block.attn.qkv, block.attn.proj, block.mlp.fc1, block.mlp.fc2))]
        for block in trunk.blocks
    ]
    # The head is one more block, whose query is the same for every picture: all bias.
    query, (weight, bias) = _array(head.q(head.latent)).ravel(), _linear(head.kv)
    attention = (np.pad(weight, ((len(query), 0), (0, 0))), np.concatenate([query, bias]))
    blocks.append([attention, *map(_linear, (head.proj, head.mlp.fc1, head.mlp.fc2))])
    return Transformer(
        POOLED,
        _array(patches.proj.weight),
        _array(trunk.pos_embed[0] + patches.proj.bias),
        blocks,
        (np.eye(len(query)), np.zeros(len(query))),
        False,
        trunk.norm.eps,
    )


class AfterTable(nn.Module):
    """SigLIP's text tower without its table of words: it takes (sentences, tokens, width)."""

    def __init__(self, text: layers.TextTransformer) -> None:
        super().__init__()
        self.positions, self.blocks = text.positional_embedding, text.transformer
        self.norm, self.projection = text.ln_final, text.text_projection

    def forward(self, words: Tensor) -> Tensor:
        """Return the projected last token."""
        return self.projection(self.norm(self.blocks(words + self.positions)[:, -1]))


def text_transformer(text: layers.TextTransformer) -> Transformer | None:
    """Describe `AfterTable`, for words in reverse order, so that the one that is read is first."""
    blocks = text.transformer.resblocks
    if not _is_plain(blocks[0]):
        return None
    return Transformer(
        WORDS,
        None,
        _array(text.positional_embedding)[::-1],
        [_block(block) for block in blocks],
        _linear(text.text_projection),
        False,
        text.ln_final.eps,
    )


def _is(layer: _Layer, kind: type) -> bool:
    """A subclass may compute something else."""
    return type(layer) is kind


def _is_plain(block: _Layer) -> bool:
    return (
        _is(block, layers.ResidualAttentionBlock)
        and isinstance(block.ls_1, nn.Identity)
        and isinstance(block.mlp.gelu, (layers.QuickGELU, nn.GELU))
        and (block.attn.num_heads, *block.mlp.c_fc.weight.shape) == _VIT_B
    )


def _block(block: layers.ResidualAttentionBlock) -> list[Linear]:
    attention = (_array(block.attn.in_proj_weight), _array(block.attn.in_proj_bias))
    return [attention, *map(_linear, (block.attn.out_proj, block.mlp.c_fc, block.mlp.c_proj))]


def _linear(layer: nn.Linear) -> Linear:
    return _array(layer.weight), _array(layer.bias)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
