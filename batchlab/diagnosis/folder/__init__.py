"""Diagnose a folder of images."""
