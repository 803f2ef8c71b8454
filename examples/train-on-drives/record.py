"""Stands in for a car: `python3 record.py 1 2 3` uploads those drives to the bucket `lake`.

With `--no-steering`, the drives lack the log that training needs.
"""

import argparse
import random
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("numbers", type=int, nargs="+")
parser.add_argument("--no-steering", action="store_true")
arguments = parser.parse_args()

for number in arguments.numbers:
    chance = random.Random(number)
    drive = Path(f"buckets/lake/drives/drive-{number:04}")
    (drive / "camera").mkdir(parents=True, exist_ok=True)
    angles = []
    for frame in range(20):
        # A frame is one row of pixels, in which the lane's marking is the brightest.
        marking = chance.randrange(64)
        pixels = [255 if column == marking else chance.randrange(200) for column in range(64)]
        (drive / f"camera/{frame:06}.raw").write_bytes(bytes(pixels))
        angles.append(f"{30 * (marking / 32 - 1) + chance.gauss(0, 1):+07.2f}\n")
    if not arguments.no_steering:
        (drive / "steering.csv").write_text("".join(angles))
    (drive / "_UPLOADED").touch()
