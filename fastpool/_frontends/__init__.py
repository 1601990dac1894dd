"""For each framework, how its attributes become a spec, and how it would spell a spec.

A reader is ``describe(ndim, dtype, *attributes)``, and gives its parameters the names that they
have in the public signature. So `fastpool.convert` can read a call that is given by keyword.
"""
