"""Logs as plants export them, turned into a row per step. Start reading at `channels.py`."""
