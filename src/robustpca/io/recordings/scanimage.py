"""Tell how ScanImage laid out its pages: channels fastest, then repeats, planes and volumes.

tifffile parses the settings, but takes axes only from those of 2016 on, and never a fast stack's.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import tifffile

from robustpca.io.recordings.axes import CHANNEL, PLANE
from robustpca.io.recordings.recording import Axes, Axis

# What each setting is called in the versions from 2020, from 5.2, in 4 and 5, and in 3.
_CHANNELS = ("hChannels.channelSave", "channelsSave")
_PLANES = (
    "hStackManager.actualNumSlices",
    "hStackManager.numSlices",
    "stackNumSlices",
    "numberOfZSlices",
)
_REPEATS = ("hStackManager.framesPerSlice", "acqNumFrames", "numberOfFrames")
_AVERAGED = ("hScan2D.logAverageFactor", "acqNumAveragedFrames", "numAvgFramesSave")
_VOLUME = ("hStackManager.numFramesPerVolumeWithFlyback", "hFastZ.numFramesPerVolume")
_FAST = ("hFastZ.enable", "fastZEnable")
_DISCARDS = ("hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames")
_FLYBACK = ("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames")
_PREFIX = re.compile(r"^(scanimage\.)?SI\d?\.|^state\.acq\.")


def scanimage_axes(tiff: tifffile.TiffFile, pages: int) -> Axes | None:
    """None if the file is not ScanImage's. A frame of the mirror's flyback lies in plane -1."""
    settings = _settings(tiff)
    if not any(key in settings for key in (*_CHANNELS, *_PLANES, "numberOfChannelsSave")):
        return None

    def count(*keys: str, default: int = 1) -> int:
        value = next((settings[key] for key in keys if key in settings), default)
        return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else default

    saved = re.findall(r"\d+", str(next((settings[k] for k in _CHANNELS if k in settings), "")))
    channels = len(saved) or max(count("numberOfChannelsSave"), 1)
    frames, channel = np.divmod(np.arange(pages), channels)
    axes = {CHANNEL: Axis(channel, {at: f"Channel {name}" for at, name in enumerate(saved)})}
    planes, averaged = count(*_PLANES), max(count(*_AVERAGED), 1)
    endless = any(settings.get(key) == math.inf for key in _REPEATS)
    fast = settings.get("hStackManager.stackMode") == "fast" or count(*_FAST, default=0)
    if planes < 2 or not count("hStackManager.enable") or (endless and not fast):
        return axes
    if fast:
        repeats = max(count("hStackManager.numFramesPerVolume") // planes, 1)
        flyback = count(*_DISCARDS, default=0) * count(*_FLYBACK, default=0)
        volume = max(count(*_VOLUME, default=planes * repeats + flyback), planes * repeats)
    else:
        repeats = 1 if count("averaging", default=0) else max(count(*_REPEATS) // averaged, 1)
        volume = planes * repeats
    # A long acquisition goes on in a new file, even in the middle of a volume.
    before = max(count("frameNumberAcquisition", "frameNumbers") - 1, 0) // averaged
    plane = (before + frames) % volume // repeats
    return axes | {PLANE: Axis(np.where(plane < planes, plane, -1), {})}


def _settings(tiff: tifffile.TiffFile) -> dict[str, Any]:
    first = tiff.pages.first
    settings: dict[str, Any] = {}
    with suppress(ValueError, TypeError):  # Only the newer files have this header.
        settings |= tifffile.read_scanimage_metadata(tiff.filehandle)[0]
    if re.search(r'SI\d?[."]|state\.acq', first.software + first.description):
        for text in (first.software, first.description):
            with suppress(ValueError, TypeError):
                parse = json.loads if text.startswith("{") else tifffile.matlabstr2py
                settings |= _flat(parse(text + "\n"))
    return {_PREFIX.sub("", key): value for key, value in settings.items()}


def _flat(tree: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(tree, dict):
        return {prefix[:-1]: tree}
    return {k: v for name, part in tree.items() for k, v in _flat(part, f"{prefix}{name}.").items()}
