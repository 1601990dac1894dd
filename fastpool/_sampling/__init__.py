"""Sampling at coordinates, and its gradients.

Every loop takes the result a block of points at a time (`walk`), in two passes:

1. A reader gives a vector of coordinates (`readers`). The locator turns those into offsets and
   weights (`locate`), which go in a small table (`table`). All rules for borders end here.
2. The loop reads the cells at those offsets (`cells`) and blends them (`blend`), for each channel.

A plan sorts the result's axes (`traversal`), picks a loop (`loops`) and cuts its work into tasks
(`schedule`).

A *tap* is a cell that a position asks for, which may lie outside the array. A *slot* is a cell that
is read, which never does. Locating adds each tap's weight to the slot that stands for it.
"""
