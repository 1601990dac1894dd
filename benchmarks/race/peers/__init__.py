"""The other libraries. Each is imported only once it is known to be installed."""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from ...calls import Call
from ...inputs import Inputs
from ...workload import Workload
from . import imaging, plain_numpy, pytorch, runtimes


class Peer(NamedTuple):
    module: str
    prepare: Callable[[Workload, Inputs, int], Call]  # the integer is the thread count
    is_reference: bool  # exact enough to check the others by
    takes_missing: bool = False
    takes_new_shapes: bool = True  # without compiling a model for each


# The first reference that can run a workload checks it.
PEERS = {
    "torch": Peer("torch", pytorch.prepare, True),
    "onnxruntime": Peer("onnxruntime", runtimes.prepare_onnxruntime, True, takes_new_shapes=False),
    "openvino": Peer("openvino", runtimes.prepare_openvino, False, takes_new_shapes=False),
    "opencv": Peer("cv2", imaging.prepare_opencv, False),
    "pillow": Peer("PIL", imaging.prepare_pillow, False),
    "numpy": Peer("numpy", plain_numpy.prepare, True, takes_missing=True),
    "scipy": Peer("scipy", imaging.prepare_scipy, True),
    "scikit-image": Peer("skimage", imaging.prepare_scikit_image, True),
}


def load_installed(names: list[str]) -> dict[str, str]:
    """Import those of the named peers that are installed, without telemetry; give the versions."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # makes OpenVINO fall back on a stub
    return {
        name: str(importlib.import_module(peer.module).__version__).partition("-")[0]
        for name, peer in PEERS.items()
        if name in names and find_spec(peer.module)
    }
