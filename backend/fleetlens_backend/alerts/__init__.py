"""Telling people: who hears of what, when, and in which words."""
