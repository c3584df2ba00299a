"""One short file for each platform's layout."""
