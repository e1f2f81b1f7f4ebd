"""Mango lines, their lots and their tallies."""
