"""Servers for the protocols that editors and other agents speak."""
