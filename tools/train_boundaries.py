"""Train the boundary network, and write its weights into the package. Requires PyTorch."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from boundary_crops import (
    IGNORE_LABEL,
    AnnotatedPhoto,
    create_network_input,
    read_bsds_photos,
    read_photos_with_masks,
    sample_crop,
)
from superpix import _core

WEIGHTS_PATH = Path(__file__).parents[1] / "python/superpix/_segmentation/boundary_network.npz"
VALIDATION_SLICE = slice(None, None, 10)  # These BSDS500 training photos are held out.
BSDS_CROPS_PER_BATCH, MASK_CROPS_PER_BATCH = 8, 2
POSITIVE_WEIGHT = 3  # This compensates for annotators' boundaries differing by a pixel or two.
EMBEDDING_SIZE = 6
MAX_PAIR_OFFSET = 6  # In embedding cells of 4 x 4 pixels.


def create_conv_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Module:
    padding = (kernel_size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False),
        nn.BatchNorm2d(out_channels, momentum=0.02),
        nn.ReLU(inplace=True),
    )


def is_conv_block(module: nn.Module) -> bool:
    return isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d)


def upsample_features(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2)


class BoundaryNetwork(nn.Module):
    """A U-Net. cpp/boundaries/network.cpp runs the same layers in the same order."""

    def __init__(self) -> None:
        super().__init__()
        block = create_conv_block
        self.encoder = nn.ModuleList(
            [
                block(4, 16, kernel_size=4, stride=2),
                nn.Sequential(block(16, 32, stride=2), block(32, 32)),
                nn.Sequential(block(32, 48, stride=2), block(48, 48)),
                nn.Sequential(block(48, 64, stride=2), block(64, 64), block(64, 64)),
            ]
        )
        self.decoder = nn.ModuleList(
            [
                block(64, 48, kernel_size=1),
                block(48, 32),
                block(32, 32),
                block(32, 16, kernel_size=1),
            ]
        )
        self.output_block = block(16, 16)
        # Channels 0-3 are the boundary logits of 2 x 2 pixels. Object masks contain only some
        # boundaries, so they train the auxiliary channels 4-7, which are not exported.
        self.boundary_head = nn.Conv2d(16, 8, 1)
        self.embedding_head = nn.Conv2d(32, EMBEDDING_SIZE, 1)
        nn.init.constant_(self.boundary_head.bias, -2.5)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits at full resolution and the embedding at quarter resolution."""
        half = self.encoder[0](inputs)
        quarter = self.encoder[1](half)
        eighth = self.encoder[2](quarter)
        eighth = eighth + upsample_features(self.decoder[0](self.encoder[3](eighth)))
        quarter = self.decoder[2](quarter + upsample_features(self.decoder[1](eighth)))
        half = self.output_block(half + upsample_features(self.decoder[3](quarter)))
        return functional.pixel_shuffle(self.boundary_head(half), 2), self.embedding_head(quarter)


def compute_boundary_loss(logits: Tensor, annotations: np.ndarray) -> Tensor:
    """Return the cross-entropy against the fraction of `annotations` with a boundary per pixel."""
    is_labeled, is_boundary = annotations != IGNORE_LABEL, np.zeros(annotations.shape, bool)
    for first, second in (np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :]):
        both_labeled = is_labeled[first] & is_labeled[second]
        differs = (annotations[first] != annotations[second]) & both_labeled
        is_boundary[first] |= differs
        is_boundary[second] |= differs
    targets = torch.from_numpy(is_boundary.sum(axis=1, dtype=np.uint8)) / annotations.shape[1]
    weights = torch.from_numpy(is_labeled[:, 0])
    return functional.binary_cross_entropy_with_logits(
        logits, targets, weights, pos_weight=torch.tensor(POSITIVE_WEIGHT)
    )


def compute_embedding_loss(
    embedding: Tensor, annotations: np.ndarray, rng: np.random.Generator
) -> Tensor:
    """Treat two cells' squared embedding distance as the odds that their regions differ."""
    cells, losses = annotations[..., 2::4, 2::4], []
    height, width = cells.shape[2:]
    for index, (dy, dx) in enumerate(rng.integers((1, 0), MAX_PAIR_OFFSET + 1, (4, 2))):
        if index % 2:  # Every second offset is rotated by 90 degrees.
            dy, dx = dx, -dy
        first = np.s_[..., : height - dy, max(-dx, 0) : width - max(dx, 0)]
        second = np.s_[..., dy:, max(dx, 0) : width - max(-dx, 0)]
        squared_distances = (embedding[first] - embedding[second]).square().sum(dim=1)
        logits = (squared_distances + 0.01).log()
        targets = torch.from_numpy((cells[first] != cells[second]).mean(axis=1, dtype=np.float32))
        is_labeled = torch.from_numpy(np.maximum(cells[first], cells[second])[:, 0] != IGNORE_LABEL)
        losses.append(functional.binary_cross_entropy_with_logits(logits, targets, is_labeled))
    return torch.stack(losses).mean()


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum (Jordan et al. 2024). torch.optim.Muon rejects 4-D weights."""

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weights in group["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            momentum.lerp_(weights.grad, 0.05)
            update = weights.grad.lerp(momentum, 0.95).flatten(1)
            update /= update.norm() + 1e-9
            for _ in range(5):  # Newton-Schulz iterations.
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weights -= group["lr"] * (update.view(weights.shape) + group["decay"] * weights)


def stack_batch(inputs: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(inputs)).permute(0, 3, 1, 2)


@torch.no_grad()
def evaluate_network(network: BoundaryNetwork, photos: list[AnnotatedPhoto]) -> float:
    """Return the mean boundary loss on `photos`, without augmentation."""
    network.eval()
    losses = []
    for photo in photos:
        height, width, _ = photo.lab.shape
        crop = np.s_[: height // 16 * 16, : width // 16 * 16]  # The network's stride is 16.
        inputs = create_network_input(photo.lab, np.ones((height, width), bool))[crop]
        logits, _ = network(stack_batch([inputs]))
        annotations = np.stack([annotation[crop] for annotation in photo.annotations])
        losses.append(compute_boundary_loss(logits[:, 0], annotations[None]))
    network.train()
    return float(np.mean(losses))


def write_weights(network: BoundaryNetwork, path: Path) -> None:
    """Write fixed-point weights in execution order, with batch normalization folded in."""
    layers = []
    for convolution, norm, _ in filter(is_conv_block, network.modules()):
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        weights = convolution.weight * gain[:, None, None, None]
        layers.append((weights, norm.bias - gain * norm.running_mean))
    layers.append((network.boundary_head.weight[:4], network.boundary_head.bias[:4]))
    layers.append((network.embedding_head.weight, network.embedding_head.bias))
    arrays = {}
    for index, (weights, biases) in enumerate(layers):
        quantized = (weights.detach().permute(0, 2, 3, 1) * 2**_core.WEIGHT_BITS).round()
        max_weight = quantized.abs().max()
        assert max_weight < 2**15 / 3, f"layer {index} has a weight of {max_weight}, over 2**15 / 3"
        arrays[f"weights_{index}"] = np.ascontiguousarray(quantized.numpy(), np.int16)
        scaled_biases = biases.detach() * 2 ** (_core.WEIGHT_BITS + _core.VALUE_BITS)
        arrays[f"biases_{index}"] = scaled_biases.round().int().numpy()
    np.savez(path, **arrays)


def create_optimizers(
    network: BoundaryNetwork, learning_rate: float
) -> list[torch.optim.Optimizer]:
    """Use Muon for the convolutions of the blocks, and Adam for all other parameters."""
    block_weights = [block[0].weight for block in filter(is_conv_block, network.modules())]
    other_parameters = [
        parameter
        for parameter in network.parameters()
        if all(parameter is not weights for weights in block_weights)
    ]
    return [
        Muon(block_weights, {"lr": learning_rate, "decay": 0.03}),
        torch.optim.Adam(other_parameters, 4e-3),
    ]


def compute_batch_loss(
    network: BoundaryNetwork,
    bsds_photos: list[AnnotatedPhoto],
    mask_photos: list[AnnotatedPhoto],
    rng: np.random.Generator,
) -> Tensor:
    bsds_count = BSDS_CROPS_PER_BATCH
    photos = [bsds_photos[i] for i in rng.integers(len(bsds_photos), size=bsds_count)]
    photos += [mask_photos[i] for i in rng.integers(len(mask_photos), size=MASK_CROPS_PER_BATCH)]
    inputs, annotations = zip(*(sample_crop(photo, rng) for photo in photos), strict=True)
    segmentations, object_masks = np.split(np.stack(annotations), [bsds_count])
    logits, embedding = network(stack_batch(inputs))
    return (
        compute_boundary_loss(logits[:bsds_count, 0], segmentations)
        + 0.3 * compute_boundary_loss(logits[bsds_count:, 1], object_masks[:, :1])
        + 0.3 * compute_embedding_loss(embedding[:bsds_count], segmentations, rng)
    )


def train_network(data: Path, steps: int, learning_rate: float, seed: int, output: Path) -> None:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    bsds_photos = read_bsds_photos(data / "bsds500")
    validation_photos = bsds_photos[VALIDATION_SLICE]
    del bsds_photos[VALIDATION_SLICE]
    mask_photos = read_photos_with_masks(data / "msrc21") + read_photos_with_masks(data / "ecssd")

    def compute_rate_factor(step: int) -> float:
        return min((step + 1) / 50, 1 - step / steps)  # Linear warm-up, then linear decay.

    network = BoundaryNetwork().to(memory_format=torch.channels_last)
    optimizers = create_optimizers(network, learning_rate)
    schedulers = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, compute_rate_factor)
        for optimizer in optimizers
    ]
    checkpoint_interval = min(1000, max(1, steps // 2))
    start = time.perf_counter()
    for step in range(1, steps + 1):
        loss = compute_batch_loss(network, bsds_photos, mask_photos, rng)
        network.zero_grad()
        loss.backward()
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            scheduler.step()
        if step % checkpoint_interval == 0 or step == steps:
            training_loss = evaluate_network(network, bsds_photos[::9])
            validation_loss = evaluate_network(network, validation_photos)
            minutes = (time.perf_counter() - start) / 60
            print(
                f"step {step}, {minutes:.1f} min: training loss {training_loss:.4f}, "
                f"validation loss {validation_loss:.4f}",
                flush=True,
            )
            write_weights(network, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory with bsds500, msrc21 and ecssd")
    parser.add_argument("--steps", type=int, default=28000)
    parser.add_argument("--learning-rate", type=float, default=0.012)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH, help=".npz file to write")
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train_network(**vars(parser.parse_args()))
