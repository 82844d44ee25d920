import types

import numpy as np
import pytest
import torch

from focal_ros import Canonicalizer
from focal_ros.canonical.diffusion import DiffusionEnergy
from focal_ros.canonical.latent_night import LatentNight
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.runtime.device import RuntimeConfig

diffusers = pytest.importorskip("diffusers", reason="needs the diffusion extra")


def test_real_weights_prefer_clean_photos_to_noisy_ones(data):
    images = np.load(data / "photos/cifar10.npz")["images"][:4]
    noisy = (images + np.random.default_rng(0).normal(0, 25, images.shape)).clip(0, 255)
    energy = DiffusionEnergy.load(CanonicalConfig.diffusion_model, (50, 150), RuntimeConfig())
    clean, spoilt = energy([*images, *noisy.astype(np.uint8)]).reshape(2, -1)
    assert (clean < spoilt).all()
    assert energy(images[2:3]) == pytest.approx(clean[2], rel=0.02), "the noise is shared"


def test_the_diffusion_energy_combines_with_clip(scorer, things):
    settings = {"vary": ["rotation"], "angles": 4, "diffusion_steps": [50], "check": False}
    alone, both = (
        Canonicalizer(None, scorer, diffusion_weight=weight, **settings)(np.rot90(things["teapot"]))
        for weight in (0, 0.1)
    )
    assert both.values["rotation_deg"] == 270 and 0 < both.energy - alone.energy < 0.05


@pytest.mark.parametrize("predicts", ["epsilon", "v_prediction"])
def test_a_latent_model_matches_the_schedulers_own_formulas(things, predicts):
    torch.manual_seed(0)
    blocks = {"block_out_channels": (32, 32), "layers_per_block": 1}
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **blocks,
    )
    unet = diffusers.UNet2DModel(
        8, 4, 4, down_block_types=("DownBlock2D",) * 2, up_block_types=("UpBlock2D",) * 2, **blocks
    )
    scheduler = diffusers.DDIMScheduler(prediction_type=predicts, clip_sample=False)
    energy = DiffusionEnergy(types.SimpleNamespace(unet=unet, vae=vae, scheduler=scheduler), [500])
    rgb = things["teapot"][:16, :16]
    with torch.no_grad():
        pixels = torch.tensor(rgb).permute(2, 0, 1)[None] / 127.5 - 1
        clean = vae.encode(pixels).latent_dist.mean * vae.config.scaling_factor
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
        noisy = scheduler.add_noise(clean, noise, torch.tensor([500]))
        scheduler.set_timesteps(1000)
        guess = scheduler.step(unet(noisy, 500).sample, 500, noisy).pred_original_sample
    signal = scheduler.alphas_cumprod[500]
    expected = (guess - clean).square().mean() * signal / (1 - signal)
    assert energy([rgb]) == pytest.approx(expected.item(), rel=0.03)


def test_a_real_vae_blends_night_towards_the_day(things):
    day = things["teapot"]
    family = LatentNight.load(CanonicalConfig.vae_model, day, RuntimeConfig())
    half = family.apply(day // 8, np.array([0.5]))
    assert half.shape == day.shape and 0.3 < half.mean() / day.mean() < 0.8
