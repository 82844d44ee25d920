"""Mixed precision for the models that run in torch itself."""

import torch


def fast_dtype(device: torch.device | str) -> torch.dtype:
    """Return bfloat16 where the device computes in it, and otherwise float32."""
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def reduced_precision(device: torch.device | str) -> torch.autocast:
    """Return a context in which products are taken in `fast_dtype`."""
    enabled = fast_dtype(device) == torch.bfloat16
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled)


def lower_products(model: torch.nn.Module, dtype: torch.dtype | None = None) -> None:
    """Store a frozen model's matrices in `dtype` or `fast_dtype`, to spare autocast that."""
    for layer in model.modules():
        product = isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d))
        for name, each in layer.named_parameters(recurse=False):
            # torch's attention and open_clip's hold their first matrices themselves.
            if product or name.startswith("in_proj_"):
                each.data = each.data.to(dtype or fast_dtype(each.device))
