"""The shared part of each operator, one file each.

`check` has the operator's public signature and raises on a wrong call. `forward` takes a DSL's
`launch` and the same arguments; it reshapes, allocates the output and calls `launch`. `WRITES`
names the arguments that an operator changes, if there are any, and `AUTOCAST` its rule of casting.
`OPTIONS` names the keyword arguments that a backend may lack. A launch hears of one only in a call
that uses it. `GROWING` has the dimensions that change at every step of decoding.
"""
