"""Fits a one-weight steering model to the samples of every drive."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, required=True)
epochs = parser.parse_args().epochs

drives = sorted(Path("cluster/samples").glob("*.json"))
samples = [sample for drive in drives for sample in json.loads(drive.read_text())]
gain = 0.0
for _ in range(epochs):
    gain -= sum((gain * offset - angle) * offset for offset, angle in samples) / len(samples)

model = {"gain": round(gain, 2), "drives": [drive.stem for drive in drives]}
Path("cluster/model.json").write_text(json.dumps(model) + "\n")
print(f"trained on {len(samples)} samples of {len(drives)} drives")
