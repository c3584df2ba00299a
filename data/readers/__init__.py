"""From files to tables to an answer log."""
