"""Sampling, in three parts that forward passes and gradients share.

`coordinates` reads points from a grid, arrays, a displacement or a matrix. `locate` turns them
into offsets and weights, a vector at a time. A loop in `interpolate` or `gradients` then applies
those to every channel. `walk` drives the three over blocks of points.
"""
