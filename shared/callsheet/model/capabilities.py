"""Well-known capability names. Any other name works too."""

from functools import lru_cache

from callsheet.model.findings import nearest

NVIDIA_GPU = "norsk.io/nvidia-gpu"
"""Asks for whole cards from a node's `gpus`. As a node's own entry it adds nothing."""
INTEL_QSV = "norsk.io/intel-qsv"
QUADRA = "norsk.io/quadra"
DECKLINK = "norsk.io/decklink"
ST2110_NIC = "norsk.io/st2110-nic"
MXL = "norsk.io/mxl"

WELL_KNOWN = (NVIDIA_GPU, INTEL_QSV, QUADRA, DECKLINK, ST2110_NIC, MXL)
_SHORT_NAMES = {name.partition("/")[2]: name for name in WELL_KNOWN}


@lru_cache(maxsize=1024)
def near_miss(found: str) -> str | None:
    """The well-known name that `found` is, or is likely a slip for."""
    # The parts are compared apart: the shared prefix alone would make norsk.io/ndi look like norsk.io/mxl.
    domain, _, short = found.rpartition("/")
    if found == "nvidia.com/gpu":
        return _SHORT_NAMES["nvidia-gpu"]
    if domain and not nearest(domain, ["norsk.io"], cutoff=0.7):
        return None
    match = nearest(short, _SHORT_NAMES, cutoff=0.8)
    return match and _SHORT_NAMES[match]
