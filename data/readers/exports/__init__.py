"""Platforms' own layouts. Each `read` gives the table with a row per answer, or None if it is another's."""

from . import (
    assistments,
    canvas,
    datashop,
    ednet,
    google_forms,
    gradescope,
    kahoot,
    moodle,
    py_irt,
    pykt,
    riiid,
    zipgrade,
)

PLATFORMS = (
    assistments,
    datashop,
    riiid,
    ednet,
    kahoot,
    py_irt,
    pykt,
    moodle,
    canvas,
    google_forms,
    gradescope,
    zipgrade,
)
EXPORTS = tuple(platform.read for platform in PLATFORMS)
