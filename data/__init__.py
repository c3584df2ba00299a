"""Files in, one coded answer log out; splits; the simulator; the download."""
