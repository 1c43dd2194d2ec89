"""Ranks run in containers as they do under their own library's launcher."""
