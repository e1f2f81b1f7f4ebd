"""Machines, the rules that judge their coils, and incidents."""
