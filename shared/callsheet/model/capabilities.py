"""Well-known capability names. Any other name works too."""

NVIDIA_GPU = "norsk.io/nvidia-gpu"
"""Asks for whole cards from a node's `gpus`. As a node's own entry it adds nothing."""
INTEL_QSV = "norsk.io/intel-qsv"
QUADRA = "norsk.io/quadra"
DECKLINK = "norsk.io/decklink"
ST2110_NIC = "norsk.io/st2110-nic"
MXL = "norsk.io/mxl"

WELL_KNOWN = (NVIDIA_GPU, INTEL_QSV, QUADRA, DECKLINK, ST2110_NIC, MXL)
