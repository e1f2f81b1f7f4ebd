"""Edits that span subjects: renaming, merging and retiring."""
