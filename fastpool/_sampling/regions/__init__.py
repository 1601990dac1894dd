"""Pooling of boxes, and its gradient.

Every rule is separable: a bin's cells are some rows crossed with some columns. So a kernel first
lists those for one box (`bins`), and then runs over the lists with a channel in each lane.
"""
