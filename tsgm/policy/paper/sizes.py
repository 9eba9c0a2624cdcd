"""The published widths."""

SIZE = 512
OBJECT_SIZE = 32
