"""Faster paths, each with the arguments that it `accepts`."""
