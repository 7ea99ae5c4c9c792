"""Training without labels. Explained in the chapter "Model-based decoder"."""

import os
import time
import zlib
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from blindarray.mbd import storage
from blindarray.mbd.decoder import LOSSES, Latent
from blindarray.mbd.model import ENCODERS, Model
from blindarray.model.arrays import Array
from blindarray.model.captures import Captures, Covariance, Data, check_source_count
from blindarray.model.types import ComplexArray, Seed

CHECKPOINT_SECONDS = 20.0
HISTORY_POINTS = 200
# The rate rises over the first steps, holds, and falls to zero over this last share of the run.
WARM_UP_STEPS, DECAY_SHARE = 100, 0.4
# No capture pulls on the weights harder than this many times the batch's median.
CLIP = 2.0


def train(
    captures: Data | Iterator[Data],
    array: Array,
    n_sources: int,
    *,
    encoder: str | None = None,
    source_covariance: str | None = None,
    loss: str | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    plain_adam: bool = False,
    start_from: Model | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    callback: Callable[[int, Model], None] | None = None,
    rng: Seed = None,
) -> Model:
    """Train an encoder through the model-based decoder. It sees covariances, never an angle.

    Parameters
    ----------
    captures
        A fixed set, as snapshots ``(B, M, N)`` or a :class:`~blindarray.Covariance`; or an
        iterator that yields one such batch for each step, such as :func:`~blindarray.stream`.
    encoder, source_covariance, loss
        ``"compact"`` or ``"paper"``; ``"full"`` or ``"diagonal"``; ``"likelihood"`` or
        ``"covariance"``. By default those of ``start_from``, or else the first of each pair.
    steps, learning_rate, batch_size
        By default the encoder's own. ``batch_size`` applies to a fixed set only.
    plain_adam
        Train as the paper does, with a constant rate and no clipping.
    start_from
        A model to continue from, which is left unchanged. Its layers are copied where they fit.
    checkpoint
        A file that is rewritten every 20 s. After a kill, the same call resumes from it.
    device
        ``"cpu"`` or ``"cuda"``. The model that is returned is on the CPU.
    callback
        Called as ``callback(step, model)`` whenever a point is added to ``model.history``.

    Examples
    --------
    >>> model = mbd.train(ba.stream(array, 3, rng=0), array, n_sources=3, rng=0)
    """
    asked = {"encoder": encoder, "source_covariance": source_covariance, "loss": loss}
    design = (start_from.design if start_from else {}) | {k: v for k, v in asked.items() if v}
    seed = int(np.random.default_rng(rng).integers(2**31))
    model = Model(array, n_sources, seed=seed, **design)
    if start_from:
        _inherit(model, start_from)
    usual = ENCODERS[model.design["encoder"]]
    steps = usual.steps if steps is None else steps
    learning_rate = usual.learning_rate if learning_rate is None else learning_rate
    batch_size = usual.batch_size if batch_size is None else batch_size
    if steps < 0 or batch_size < 1 or not learning_rate > 0:
        raise ValueError(
            "steps must not be negative, and batch_size and learning_rate must be positive, "
            f"got {steps}, {batch_size} and {learning_rate}"
        )
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device is {device!r}, but this torch finds no CUDA device")
    run: dict[str, Any] = {
        "steps": 0,
        "learning_rate": learning_rate,
        "plain_adam": plain_adam,
        "seed": seed,
    }
    if checkpoint and not isinstance(captures, Iterator):
        values = captures.matrix if isinstance(captures, Covariance) else captures
        run["captures"] = zlib.crc32(np.ascontiguousarray(values).data)
    model.recipe.append(run)
    optimiser = torch.optim.Adam(model.to(device).parameters(), learning_rate, fused=True)
    if checkpoint and Path(checkpoint).exists():
        _resume(checkpoint, model, optimiser)
    run, losses, saved = model.recipe[-1], [], time.monotonic()

    done = run["steps"]
    batches = _batches(captures, model, batch_size, done)
    progress = tqdm(range(done + 1, steps + 1), initial=done, total=steps, delay=3, leave=False)
    for step in progress:
        if not plain_adam:
            warm_up = min(WARM_UP_STEPS, steps / 10)
            share = min(1, step / warm_up, (steps + 1 - step) / (DECAY_SHARE * steps))
            optimiser.param_groups[0]["lr"] = learning_rate * share
        sample, positions = next(batches)
        optimiser.zero_grad()
        losses.append(_backpropagate(model, sample, positions, clip=not plain_adam))
        optimiser.step()
        run.update(steps=step, batch_size=len(sample))
        if step % max(1, steps // HISTORY_POINTS) == 0:
            model.history.append([step, float(np.mean(losses))])
            progress.set_postfix(loss=model.history[-1][1], refresh=False)
            losses.clear()
            if callback:
                callback(step, model)
        if checkpoint and (step == steps or time.monotonic() - saved > CHECKPOINT_SECONDS):
            _save_checkpoint(checkpoint, model, optimiser)
            saved = time.monotonic()
    return model.cpu()


def _backpropagate(model: Model, sample: Tensor, positions: Tensor, clip: bool) -> float:
    """Set the gradients for one batch, with a loss at each stage, and return the last stage's."""

    def loss(latent: Latent) -> Tensor:
        copies = len(latent.azimuth) // len(sample)
        return LOSSES[model.design["loss"]](latent, positions, sample.repeat(copies, 1, 1))

    stages, regret = model.encoder(sample, positions, loss)
    latent = Latent(*(torch.cat(parts) for parts in zip(*stages, strict=True)))
    # Cutting the graph at the latent gives each capture's own gradient, which can then be limited:
    # at high SNR a near miss would otherwise drown out the rest of the batch.
    free = Latent(*(part.detach().requires_grad_() for part in latent))
    cost = loss(free)
    if not cost.isfinite().all():
        raise FloatingPointError("the loss is no longer finite; lower learning_rate")
    gradients = torch.autograd.grad(cost.mean(), free, materialize_grads=True)
    if clip:
        pull = torch.cat([g.reshape(len(g), -1).abs() for g in gradients[:2]], 1).norm(dim=1)
        weight = 1 / torch.maximum(pull, CLIP * pull.median()).clamp_min(1e-30) / len(pull)
        gradients = tuple(g * weight.view(-1, *[1] * (g.ndim - 1)) for g in gradients)
    push = sum((part * g.conj()).real.sum() for part, g in zip(latent, gradients, strict=True))
    (push + regret).backward()
    return cost[-len(sample) :].mean().item()


def _batches(
    captures: Data | Iterator[Data], model: Model, size: int, done: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """The batches after the first ``done``: the same ones as in a run that was never stopped."""
    if isinstance(captures, Iterator):
        for batch in islice(captures, done, None):
            yield model.inputs(*_read(batch, model))
        raise ValueError(f"the stream ended after {model.recipe[-1]['steps']} steps; lower steps")
    covariance, working = _read(captures, model)
    for step in count(done):
        rng = np.random.default_rng([model.recipe[-1]["seed"], step])
        yield model.inputs(covariance[rng.integers(len(covariance), size=size)], working)


def _read(data: Data, model: Model) -> tuple[ComplexArray, Array]:
    """Covariances of unit mean power and their array, less any channel that is ever dead."""
    covariance, _, dead = Captures(data, model.array).read()
    live = dead.sum(axis=0) == 0
    if live.all():
        return covariance, model.array
    check_source_count(model.n_sources, int(live.sum()), "working channels")
    return covariance[:, live][:, :, live], model.array.subarray(live)


def _inherit(model: Model, parent: Model) -> None:
    if parent.design["encoder"] != model.design["encoder"]:
        raise ValueError(
            f"start_from has the {parent.design['encoder']} encoder, "
            f"so it cannot start a {model.design['encoder']} one"
        )
    own = model.state_dict()
    model.load_state_dict(
        own | {k: w for k, w in parent.state_dict().items() if w.shape == own[k].shape}
    )
    model.recipe = [dict(run) for run in parent.recipe]


def _save_checkpoint(
    path: str | os.PathLike[str], model: Model, optimiser: torch.optim.Optimizer
) -> None:
    state = optimiser.state_dict()["state"]
    moments = {f"adam/{i}/{name}": x for i, part in state.items() for name, x in part.items()}
    storage.write(path, model.state_dict() | moments, model.describe())


def _resume(path: str | os.PathLike[str], model: Model, optimiser: torch.optim.Optimizer) -> None:
    tensors, stored = storage.read(path)
    own = model.describe()
    for name in ("array", "n_sources", "design"):
        if stored[name] != own[name]:
            raise ValueError(f"the checkpoint {path} is for another {name}; choose another file")
    theirs, ours = (
        (*x["recipe"][:-1], [run.get("captures") for run in x["recipe"]]) for x in (stored, own)
    )
    if "adam/0/step" not in tensors or theirs != ours:
        raise ValueError(f"{path} is not a checkpoint of this training; choose another file")
    model.load_state_dict({name: tensors[name] for name in model.state_dict()})
    model.recipe[-1] |= {k: stored["recipe"][-1][k] for k in ("steps", "seed", "batch_size")}
    model.history = stored["history"]
    for i, weight in enumerate(model.parameters()):
        for key in (key for key in tensors if key.startswith(f"adam/{i}/")):
            optimiser.state[weight][key.split("/")[-1]] = tensors[key].to(weight.device)
