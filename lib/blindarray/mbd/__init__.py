"""The autoencoder whose decoder is the array's physics. The only part that imports torch."""

from blindarray.mbd.decoder import Latent, covariance_loss, decode, likelihood_loss
from blindarray.mbd.model import Model, load, pretrained
from blindarray.mbd.training import train
