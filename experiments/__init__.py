"""Simulation studies with stored results: make results NAME=<module>."""
