"""Readers for audio, video, tables and subtitles, and audio preprocessing."""
