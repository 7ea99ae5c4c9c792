"""Blind deconvolution: undo an unknown channel from its output alone."""

from .blind import deconvolve
from .channels import (
    PAPER_CHANNEL,
    SOURCES,
    Transmission,
    align,
    output_snr_db,
    supervised_output,
    transmit,
)
from .evolution import Evolution, evolve
from .nonlinear import invert_wiener_system
from .paper import genetic_inverse, gradient_inverse
from .result import Deconvolution, GeneticDeconvolution, WienerDeconvolution

__all__ = [
    "PAPER_CHANNEL",
    "SOURCES",
    "Deconvolution",
    "Evolution",
    "GeneticDeconvolution",
    "Transmission",
    "WienerDeconvolution",
    "align",
    "deconvolve",
    "evolve",
    "genetic_inverse",
    "gradient_inverse",
    "invert_wiener_system",
    "output_snr_db",
    "supervised_output",
    "transmit",
]
