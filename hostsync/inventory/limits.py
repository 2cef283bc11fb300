"""How large an inventory may be."""

MAX_BYTES = 16_000_000
MAX_HOSTS = 100_000
MAX_GROUPS = 20_000
MAX_GROUP_DEPTH = 40
MAX_NAME_LENGTH = 255
MAX_LINES = 500_000
MAX_LINE_LENGTH = 200_000
MAX_FILES = 50_000
# Memberships and variable assignments, counted once ranges and nested groups are written out.
MAX_ENTRIES = 2_000_000
