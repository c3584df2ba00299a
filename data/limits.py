"""The largest inputs that answercast accepts. docs/your-data.md lists them, and a test keeps the two alike."""

MAX_ROWS = 200_000_000
MAX_OPTIONS = 100  # option codes are int8
MAX_CONCEPTS = 100_000
MAX_CONCEPTS_PER_QUESTION = 100
MAX_CELL_LENGTH = 10_000  # characters, in the columns that are used
