"""Classroom features: lessons, lesson sets, the degradation search and the class board."""
