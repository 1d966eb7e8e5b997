"""Video files in, upright RGB frames out."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from cropsynth.data.files import replacing
from cropsynth.data.types import Pixels
from cropsynth.errors import CropsynthError, blame

# Containers round their length, and sound may outlast the picture.
MISSING_SECONDS_ALLOWED = 0.5


def read_video(path: Path) -> Iterator[Pixels]:
    """Yield the frames one by one. A file that is cut short is an error once its end is reached."""
    with (
        blame(f"{path}: cannot read this video", av.FFmpegError, OSError),
        # The whitelist keeps a playlist that poses as a video from reaching the network.
        av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container,
    ):
        if not container.streams.video:
            raise CropsynthError("it has no picture")
        stream = container.streams.video[0]
        stream.cctx.thread_type = "AUTO"
        frames, end, converter = 0, 0.0, VideoReformatter()
        for packet in container.demux():
            if packet.pts is not None and packet.time_base is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            if packet.is_corrupt:
                raise CropsynthError(f"it is damaged or cut short after {frames} frames")
            for frame in stream.decode(packet):
                frames += 1
                pixels = converter.reformat(frame, format="rgb24").to_ndarray()
                yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
        stated = (container.duration or 0) / av.time_base
        if not frames or 0 < end < stated - MISSING_SECONDS_ALLOWED:
            raise CropsynthError(f"it is cut short: {end:.1f} of {stated:.1f} seconds are there")


def write_video(path: Path, frames: Iterable[Pixels], rate: int = 24) -> None:
    """Write H.264 at a quality whose losses are hard to see."""
    with replacing(path) as temporary, av.open(str(temporary), "w") as container:
        stream: VideoStream = container.add_stream(
            "libx264", Fraction(rate), options={"crf": "14", "preset": "veryfast", "threads": "1"}
        )
        stream.cctx.pix_fmt = "yuv444p"
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.cctx.height, stream.cctx.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
