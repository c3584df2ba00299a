"""The answer log, its store on disk, the timeline, splits and duplicates."""
