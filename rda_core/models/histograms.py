"""Fixed image features: histograms of gradient directions (Dalal and Triggs 2005). No poison can bend them."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

SIDE, CELLS, DIRECTIONS = 24, 6, 12
WIDTH = CELLS * CELLS * DIRECTIONS
REACH = 2.0  # How many standard deviations of the edges' spread fit between the centre and the frame.
STEADY_REACH = 2.1
SOFTNESS = 1e-4  # Added under square roots, whose slope at 0 is infinite.


def gradient_histograms(images: Tensor, *, steady: bool = False) -> Tensor:
    """Describe float NCHW images by unit vectors (N, WIDTH). In colour, light on dark counts as dark on light.

    `steady` is for an encoder: its gradient stays finite, and ink in the corners does not move the frame.
    """
    softness = SOFTNESS if steady else 0.0
    with torch.autocast(images.device.type, enabled=False):
        if max(images.shape[2:]) > 2 * SIDE:
            images = F.interpolate(images, 2 * SIDE, mode="bilinear", antialias=True)
        across, down = _gradients(_upright(images, steady))
        coloured = images.shape[1] > 1
        width = (math.pi if coloured else 2 * math.pi) / DIRECTIONS
        angles = torch.arange(DIRECTIONS, device=images.device).view(-1, 1, 1, 1) * width
        along = torch.addcmul(across[:, None] * angles.cos(), down[:, None], angles.sin())
        length = (across.square() + down.square() + softness).sqrt()[:, None]
        shares = (along.abs() if coloured else along).sub_(length, alpha=math.cos(2 * math.pi / DIRECTIONS)).relu_()
        cell = SIDE / CELLS
        places = torch.arange(SIDE, device=images.device) + 0.5
        centres = (torch.arange(CELLS, device=images.device)[:, None] + 0.5) * cell
        pooling = torch.exp(-(((places - centres) / (0.55 * cell)) ** 2) / 2)
        return F.normalize((pooling @ shares.sum(2) @ pooling.T).flatten(1).add(softness).sqrt())


def _gradients(images: Tensor) -> tuple[Tensor, Tensor]:
    framed = F.pad(images, (1, 1, 1, 1), mode="replicate")
    return framed[..., 1:-1, 2:] - framed[..., 1:-1, :-2], framed[..., 2:, 1:-1] - framed[..., :-2, 1:-1]


def _upright(images: Tensor, steady: bool) -> Tensor:
    """Resample each image so that its ink is centred, of one height and not slanted."""
    border = torch.cat([images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]], 2)
    background = border.median(2).values[..., None, None]
    ink = (images - background).abs().sum(1).flatten(1) + 1e-6
    rows, columns = ((torch.arange(side, device=images.device) * 2 + 1) / side - 1 for side in images.shape[2:])
    y, x = (axis.flatten() for axis in torch.meshgrid(rows, columns, indexing="ij"))
    if steady:
        ink = ink * torch.exp(-((x * x + y * y) ** 6))  # Fades out at the inscribed circle.
    ink = ink / ink.sum(1, keepdim=True)
    mean_x, mean_y, mean_xy, mean_yy = (ink @ torch.stack([x, y, x * y, y * y], 1)).unbind(1)
    spread = (mean_yy - mean_y**2).clamp(min=0.01)
    slant = ((mean_xy - mean_x * mean_y) / spread).clamp(-1, 1)
    scale = (STEADY_REACH if steady else REACH) * spread.sqrt()
    matrices = torch.stack([scale, scale * slant, mean_x, torch.zeros_like(scale), scale, mean_y], 1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, [len(images), 1, SIDE, SIDE], align_corners=False)
    return F.grid_sample(images - background, grid, align_corners=False)
