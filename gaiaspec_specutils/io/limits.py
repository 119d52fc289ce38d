"""Sizes past which input is refused. All are far above real use."""

#: Bytes of one file that is held in memory whole, after decompression.
MAX_WHOLE_BYTES = 2 * 2**30

#: Bytes of one file that is read in chunks, on disk or after decompression.
MAX_STREAM_BYTES = 2**40

#: Compressed data may grow by this factor. Gaia's files grow by 3 to 15.
MAX_EXPANSION = 200

#: Compressed data may always grow to this many bytes.
FREE_EXPANSION_BYTES = 64 * 2**20

#: Bytes in one line of text.
MAX_LINE_BYTES = 16 * 2**20

#: Comments and blank lines above a table's header.
MAX_TOP_LINES = 100_000

#: Columns in a text table.
MAX_COLUMNS = 10_000

#: Pixels in one spectrum.
MAX_PIXELS = 1_000_000


def expansion_limit(compressed_bytes: int) -> int:
    """The most bytes that compressed data of this size may become."""
    return min(max(MAX_EXPANSION * compressed_bytes, FREE_EXPANSION_BYTES), MAX_STREAM_BYTES)
