"""Read recordings and write their layers, one frame at a time."""

from robustpca.io.recordings.layers import layer_names, layer_writers
from robustpca.io.recordings.opening import open_recording, select
from robustpca.io.recordings.recording import Recording, Selection

__all__ = ["Recording", "Selection", "layer_names", "layer_writers", "open_recording", "select"]
