"""The Eedi download, and the parts of the simulator."""
