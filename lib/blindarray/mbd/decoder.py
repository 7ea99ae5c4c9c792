"""The model-based decoder and the two losses: the differentiable twins of the NumPy model.

Explained in the chapter "Model-based decoder". Everything here is in double precision, because at
high SNR the likelihood depends on differences that single precision rounds away.
"""

from typing import NamedTuple

import torch
from torch import Tensor

# The decoder's noise power never falls below this share of the total, so it can be inverted.
LEAST_NOISE = 1e-8


class Latent(NamedTuple):
    """What an encoder says about captures of unit mean power.

    Attributes
    ----------
    azimuth
        ``(B, K)``, in radians.
    factor
        ``(B, K, K)``: a matrix L for which the source covariance is ``L @ L.mH``.
    noise_power
        ``(B,)``.
    """

    azimuth: Tensor
    factor: Tensor
    noise_power: Tensor


class Encoding(NamedTuple):
    """An encoder's ``latents``, stage by stage, of which the last is its answer.

    ``regret`` is a loss for the discrete choices that it made on the way, if it made any.
    """

    latents: list[Latent]
    regret: Tensor


def phases(positions: Tensor, azimuth: Tensor) -> Tensor:
    """Phase ``(..., M, K)`` at positions ``(M, 2 or 3)``, in wavelengths, of waves ``(..., K)``."""
    cosine, sine = azimuth.cos()[..., None, :], azimuth.sin()[..., None, :]
    return 2 * torch.pi * (positions[:, :1] * cosine + positions[:, 1:2] * sine)


def steering(positions: Tensor, azimuth: Tensor) -> Tensor:
    """The steering matrix ``(..., M, K)``."""
    phase = phases(positions, azimuth)
    return torch.complex(phase.cos(), phase.sin())


def _signal(latent: Latent, positions: Tensor) -> Tensor:
    mixing = steering(positions, latent.azimuth) @ latent.factor
    return mixing @ mixing.mH


def decode(latent: Latent, positions: Tensor) -> Tensor:
    r"""The covariance :math:`A L L^H A^H + \sigma^2 I`, ``(B, M, M)``. It has no weights."""
    noise = (latent.noise_power + LEAST_NOISE)[..., None].expand(-1, len(positions))
    return _signal(latent, positions) + torch.diag_embed(noise)


def likelihood_loss(latent: Latent, positions: Tensor, sample: Tensor) -> Tensor:
    r"""The stochastic ML cost :math:`\ln\det C + \operatorname{tr}(C^{-1}\hat C)`, ``(B,)``.

    The determinant lemma and Woodbury's identity leave only K x K systems to solve.
    """
    mixing = steering(positions, latent.azimuth) @ latent.factor
    n_sensors, n_sources = mixing.shape[-2:]
    noise = latent.noise_power + LEAST_NOISE
    core = mixing.mH @ mixing + torch.diag_embed(noise[:, None].expand(-1, n_sources))
    explained = trace(torch.linalg.solve(core, mixing.mH @ sample @ mixing))
    log_det = torch.linalg.slogdet(core)[1] + (n_sensors - n_sources) * noise.log()
    return log_det + (trace(sample) - explained) / noise


def covariance_loss(latent: Latent, positions: Tensor, sample: Tensor) -> Tensor:
    r"""Covariance matching, :math:`\|\hat C - A L L^H A^H\|_F^2`, ``(B,)``. It ignores noise."""
    return torch.view_as_real(sample - _signal(latent, positions)).square().sum((-3, -2, -1))


def trace(matrix: Tensor) -> Tensor:
    """The real trace of the last two axes."""
    return matrix.diagonal(dim1=-2, dim2=-1).real.sum(-1)


LOSSES = {"likelihood": likelihood_loss, "covariance": covariance_loss}
