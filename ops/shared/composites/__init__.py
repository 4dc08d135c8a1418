"""Operators with no kernel of their own, one file each.

`PARTS` names the operators that one is made of, and a backend that has those has this one too.
`check` has the public signature. `forward` takes the parts, and then the same arguments.
"""
