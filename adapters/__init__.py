"""Adapters to the outside: model runtimes, and servers for editors."""
