"""Grading mangoes, in photos and on a belt."""
