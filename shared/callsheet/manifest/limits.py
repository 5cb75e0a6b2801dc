"""How much input the reader takes. The models hold the limits on jobs, instances and devices."""

MAX_FILE_BYTES = 64 << 20
MAX_LINES = 4_000_000
MAX_VALUE_MARKS = 4_000_000
"""Commas, opening brackets and list dashes in a file. With its lines they bound its values, and are quick to count."""
MAX_DOCUMENTS = 500_000
"""In a YAML file, empty ones too. No collection in it may be longer either: one can be a list of documents."""
MAX_DEPTH = 32
MAX_ALIAS_BYTES = 64 << 20
"""What aliases may add to one file: the length of each value that they repeat, and `VALUE_BYTES` on top."""
VALUE_BYTES = 32
MAX_ITEMS = 10_000
"""In a list or a mapping that has no limit of its own."""
MAX_TEXT_LENGTH = 128 << 10
MAX_PROBLEMS = 10_000
MAX_LOCATED_VALUES = 2_000_000
"""In one top-level value. A problem further on is reported without its line."""
