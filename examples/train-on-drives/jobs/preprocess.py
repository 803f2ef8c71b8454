"""Turns the drive that DRIVE names into samples: where the lane is, and how the driver steered."""

import json
import os
from pathlib import Path

name = os.environ["DRIVE"]
drive = Path("cluster/drives", name)
frames = sorted(drive.glob("camera/*.raw"))
angles = (drive / "steering.csv").read_text().split()

samples = []
for frame, angle in zip(frames, angles, strict=True):
    pixels = frame.read_bytes()
    samples.append([2 * pixels.index(max(pixels)) / len(pixels) - 1, float(angle)])

# A job can be preempted at any moment, so its result appears whole or not at all.
result = Path("cluster/samples", f"{name}.json")
result.parent.mkdir(exist_ok=True)
draft = result.with_suffix(".draft")
draft.write_text(json.dumps(samples))
draft.replace(result)
print(f"{name}: {len(samples)} samples")
