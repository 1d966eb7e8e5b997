"""`cropsynth frames` beside a plain OpenCV and scikit-image loop, each as a whole process.

    python benchmarks/frames_speed.py VIDEO

The video is first scaled to 1280x720, and played forwards and backwards up to `--frames`. Each
length runs twice: as filmed, and with each frame held five times, so that most are dropped.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

PLAIN_LOOP = """
import os, sys, cv2
from skimage.metrics import structural_similarity
os.mkdir(sys.argv[2])
video, last, number = cv2.VideoCapture(sys.argv[1]), None, 0
while (frame := video.read()[1]) is not None:
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    if last is None or structural_similarity(last, grey) <= 0.95:
        last = grey
        cv2.imwrite(f"{sys.argv[2]}/clip_{number:06d}.jpg", frame)
    number += 1
"""


def write_720p(video: Path, clip: Path, count: int, hold: int) -> None:
    with av.open(video) as source, av.open(clip, "w") as out:
        decoded = itertools.islice(source.decode(video=0), count // hold)
        frames = [frame.reformat(1280, 720, "yuv420p").to_ndarray() for frame in decoded]
        frames = [frame for frame in frames for _ in range(hold)]
        stream = out.add_stream("libx264", 30, {"preset": "veryfast"}, width=1280, height=720)
        for frame in itertools.islice(itertools.cycle(frames + frames[::-1]), count):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="yuv420p")))
        out.mux(stream.encode(None))


def timed(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, nargs="+", default=[150, 450])
    options = parser.parse_args()

    print(
        "| Frames | Kept | Same frames | Plain loop | `frames` | Ratio |\n|---|---|---|---|---|---|"
    )
    for count, hold in itertools.product(options.frames, (1, 5)):
        with tempfile.TemporaryDirectory() as temporary:
            clip, plain, ours = (Path(temporary, name) for name in ("clip.mp4", "plain", "ours"))
            write_720p(options.video, clip, count, hold)
            slow = timed(sys.executable, "-c", PLAIN_LOOP, clip, plain)
            fast = timed(Path(sys.executable).with_name("cropsynth"), "frames", clip, "--out", ours)
            a, b = ({path.name for path in folder.iterdir()} for folder in (plain, ours))
            print(
                f"| {count} | {len(b)} | {a == b} | {slow:.1f} s | {fast:.2f} s |",
                f"{slow / fast:.1f} |",
            )


if __name__ == "__main__":
    main()
