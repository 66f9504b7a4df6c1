"""Edits that code can make exactly, with no model: renames, values, imports and the like."""
